"""Sorts, searches and scans that compare each element of a short row with every other."""

import math
from typing import Any

from weft.torch_backend.lowering import Call, lowers
from weft.torch_backend.ops.reductions import least, reverse_order
from weft.torch_backend.types import Extent, UnsupportedError, plain, product
from weft.torch_backend.values import Operand, Value

LONGEST_ROW = 512


def _rows(x: Value, dim: int) -> Value:
    """x with one axis moved to the end."""
    rows = x.reshape(x.shape or [1]).move(dim, -1)
    if not isinstance(rows.shape[-1], int) or rows.shape[-1] > LONGEST_ROW:
        raise UnsupportedError(f"Weft has it only for rows that are known to have at most {LONGEST_ROW} elements")
    if rows.shape[-1] == 0:
        raise UnsupportedError("its rows are empty")
    return rows


def _at(call: Call, rows: Value, dim: int, places: Value) -> tuple[Value, Value]:
    """The elements at these places of each row, and the places, in the result's shape."""
    starts = call.builder.arange(product(rows.shape[:-1]), 0, rows.shape[-1]).reshape([*rows.shape[:-1], 1])
    values = rows.flat().take(0, starts + places)
    return values.move(-1, dim).reshape(call.shape), places.move(-1, dim).reshape(call.shape)


def _places_of(rows: Value, ranks: Value, descending: bool = False) -> Value:
    """Where a stable sort finds the elements of these ranks, by counting for each element those before it."""
    own, other, places = rows.unsqueeze(-1), rows.unsqueeze(-2), rows.builder.arange(rows.shape[-1])
    low, high = (own, other) if descending else (other, own)
    # PyTorch takes a NaN for the greatest value.
    is_tied = low.eq(high) | (low.ne(low) & high.ne(high))
    is_before = is_tied.where(places < places.unsqueeze(1), (low < high) | high.ne(high))
    return is_before.reduce("sum", [-1]).unsqueeze(-2).eq(ranks.unsqueeze(-1)).reduce("argmax", [-1])


@lowers("aten.sort.default", "aten.sort.stable")
def sort(call: Call, x: Value, dim: int = -1, descending: bool = False, stable: Any = None) -> tuple[Value, Value]:
    rows = _rows(x, dim)
    return _at(call, rows, dim, _places_of(rows, call.builder.arange(rows.shape[-1]), descending))


@lowers("aten.topk")
def topk(call: Call, x: Value, k: Extent, dim: int = -1, largest: bool = True, sorted: Any = 1) -> tuple[Value, Value]:
    rows = _rows(x, dim)
    return _at(call, rows, dim, _places_of(rows, call.builder.arange(k if x.rank > 0 else 1), largest))


@lowers("aten.kthvalue.default")
def kthvalue(call: Call, x: Value, k: Extent, dim: int = -1, keepdim: bool = False) -> tuple[Value, Value]:
    rows = _rows(x, dim)
    return _at(call, rows, dim, _places_of(rows, call.builder.arange(1, plain(k - 1))))


@lowers("aten.median.dim", "aten.nanmedian.dim")
def median(call: Call, x: Value, dim: int, keepdim: bool = False) -> tuple[Value, Value]:
    rows = _rows(x, dim)
    numbers = rows.eq(rows).reduce("sum", [-1], keepdims=True)
    rank = (numbers - 1).op("max", 0).op("floor_divide", 2)
    if call.node.target._opname == "median":  # It gives the first NaN, if there is one.
        rank = (numbers < rows.shape[-1]).where(numbers, rank)
    return _at(call, rows, dim, _places_of(rows, rank))


@lowers("aten.median.default", "aten.nanmedian.default")
def median_of_all(call: Call, x: Value) -> Value:
    return median(call, x.flat(), 0)[0]


@lowers("aten.searchsorted")
def searchsorted(
    call: Call, sequence: Value, x: Operand, right: bool = False, side: Any = None, sorter: Any = None, **_: Any
) -> Value:
    """A count needs no order, so it ignores the sorter."""
    if not isinstance(x, Value) or x.type != sequence.type:
        raise UnsupportedError("what it seeks is not a tensor of the sequence's type")
    limits, sought = _rows(sequence, -1), x.unsqueeze(-1)
    limits = limits.unsqueeze(-2) if limits.rank > 1 else limits
    is_past = limits > sought if right or side == "right" else limits >= sought
    return (~is_past).reduce("sum", [-1])


def _prefixes(rows: Value, otherwise: Operand) -> Value:
    """For each element its row, with another value in place of all that follow it."""
    places = rows.builder.arange(rows.shape[-1])
    return (places <= places.unsqueeze(1)).where(rows.unsqueeze(-2), otherwise)


@lowers("aten.cumprod.default")
def cumprod(call: Call, x: Value, dim: int, dtype: Any = None) -> Value:
    return _prefixes(_rows(x.to(call.type), dim), 1).reduce("prod", [-1]).move(-1, dim).reshape(call.shape)


@lowers("aten.cummax.default", "aten.cummin.default")
def running_extreme(call: Call, x: Value, dim: int) -> tuple[Value, Value]:
    """Of several that are equal, or NaN, it takes the last."""
    rows = _rows(x, dim)
    keys = reverse_order(rows) if call.node.target._opname == "cummin" else rows
    greatest = _prefixes(keys, least(keys)).reduce("reduce_max", [-1])
    places = (keys.eq(greatest) | keys.ne(keys)).where(call.builder.arange(rows.shape[-1]), 0)
    return _at(call, rows, dim, _prefixes(places, 0).reduce("reduce_max", [-1]))


@lowers("aten.logcumsumexp.default")
def logcumsumexp(call: Call, x: Value, dim: int) -> Value:
    terms = _prefixes(_rows(x.wide(), dim), -math.inf)
    greatest = terms.reduce("reduce_max", [-1])
    shift = greatest.op("abs").eq(math.inf).where(0, greatest)
    total = (terms - shift.unsqueeze(-1)).op("exp").reduce("sum", [-1]).op("log") + shift
    return total.move(-1, dim).reshape(call.shape)
