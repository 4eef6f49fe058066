"""Sorts, searches and running extremes."""

import math
from typing import Any

from weft.torch_backend.lowering import Call, lowers
from weft.torch_backend.ops.reductions import least, reverse_order
from weft.torch_backend.types import Extent, UnsupportedError, plain, product
from weft.torch_backend.values import Operand, Value


def _rows(x: Value, dim: int) -> Value:
    """x with one axis moved to the end."""
    return x.reshape(x.shape or [1]).move(dim, -1)


def _picked(rows: Value, places: Value) -> Value:
    """The elements at these places of each row."""
    starts = rows.builder.arange(product(rows.shape[:-1]), 0, rows.shape[-1]).reshape([*rows.shape[:-1], 1])
    return rows.flat().look_up(0, starts + places)


def _at(call: Call, rows: Value, dim: int, places: Value) -> tuple[Value, Value]:
    """Those elements and their places, in the result's shape."""
    return _picked(rows, places).move(-1, dim).reshape(call.shape), places.move(-1, dim).reshape(call.shape)


def _order(rows: Value, **attrs: Any) -> Value:
    return rows.op("argsort", axis=-1, **attrs)


@lowers("aten.sort.default", "aten.sort.stable")
def sort(call: Call, x: Value, dim: int = -1, descending: bool = False, stable: Any = None) -> tuple[Value, Value]:
    rows = _rows(x, dim)
    return _at(call, rows, dim, _order(rows, descending=descending))


def _places_of_greatest(rows: Value, count: Extent) -> Value:
    """In a long row they lie in the blocks whose own maxima are greatest, so only those are sorted."""
    *outer, length = rows.shape
    if not isinstance(count, int) or not isinstance(length, int) or not 0 < 64 * count <= length or rows.type == "bool":
        return _order(rows, descending=True, count=count)
    size = 1 << (math.isqrt(length // count).bit_length())
    padded = rows.op("pad", after=[-length % size], value=float(least(rows)))
    peaks = padded.reshape([*outer, -(-length // size), size]).reduce("reduce_max", [-1])
    blocks = _order(peaks, descending=True, count=count)
    blocks = _picked(blocks, _order(blocks.to("i32")))  # Equal elements must keep their order.
    places = (blocks.unsqueeze(-1) * size + rows.builder.arange(size)).reshape([*outer, count * size])
    return _picked(places, _order(_picked(padded, places), descending=True, count=count))


@lowers("aten.topk")
def topk(call: Call, x: Value, k: Extent, dim: int = -1, largest: bool = True, sorted: Any = 1) -> tuple[Value, Value]:
    rows, count = _rows(x, dim), k if x.rank > 0 else 1
    return _at(call, rows, dim, _places_of_greatest(rows, count) if largest else _order(rows, count=count))


@lowers("aten.kthvalue.default")
def kthvalue(call: Call, x: Value, k: Extent, dim: int = -1, keepdim: bool = False) -> tuple[Value, Value]:
    rows = _rows(x, dim)
    return _at(call, rows, dim, _order(rows, count=k).narrow(rows.rank - 1, plain(k - 1), 1))


@lowers("aten.median.dim", "aten.nanmedian.dim")
def median(call: Call, x: Value, dim: int, keepdim: bool = False) -> tuple[Value, Value]:
    rows = _rows(x, dim)
    if rows.shape[-1] == 0:
        raise UnsupportedError("its rows are empty")
    numbers = rows.eq(rows).reduce("sum", [-1], keepdims=True)
    rank = (numbers - 1).op("max", 0).op("floor_divide", 2)
    if call.node.target._opname == "median":  # It gives the first NaN, if there is one.
        rank = (numbers < rows.shape[-1]).where(numbers, rank)
    return _at(call, rows, dim, _picked(_order(rows), rank))


@lowers("aten.median.default", "aten.nanmedian.default")
def median_of_all(call: Call, x: Value) -> Value:
    return median(call, x.flat(), 0)[0]


@lowers("aten.searchsorted")
def searchsorted(
    call: Call, sequence: Value, x: Operand, right: bool = False, side: Any = None, sorter: Any = None, **_: Any
) -> Value:
    """A binary search, with enough steps for any length that is symbolic."""
    if not isinstance(x, Value) or x.type != sequence.type:
        raise UnsupportedError("what it seeks is not a tensor of the sequence's type")
    length, count = sequence.shape[-1], call.builder.of(0, "i32")
    sequence = sequence if sorter is None else _picked(sequence, sorter)
    for bit in reversed(range(length.bit_length() if isinstance(length, int) else 31)):
        more = count + (1 << bit)
        limit = _picked(sequence, more - 1) if sequence.rank > 1 else sequence.look_up(0, more - 1)
        is_past = limit > x if right or side == "right" else limit >= x
        count = (~is_past & (more <= length)).where(more, count)
    return count.expand(call.shape)


@lowers("aten.cummax.default", "aten.cummin.default")
def running_extreme(call: Call, x: Value, dim: int) -> tuple[Value, Value]:
    """Of several that are equal, or NaN, it takes the last."""
    rows = _rows(x, dim)
    keys = reverse_order(rows) if call.node.target._opname == "cummin" else rows
    places = (keys.eq(keys.op("cummax", axis=-1)) | keys.ne(keys)).where(call.builder.arange(rows.shape[-1]), 0)
    return _at(call, rows, dim, places.op("cummax", axis=-1))
