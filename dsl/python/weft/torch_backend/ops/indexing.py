"""Reads and writes at indices that are data."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from weft.torch_backend.lowering import Call, lowers
from weft.torch_backend.ops.reductions import least, length_of, reverse_order
from weft.torch_backend.types import Extent, UnsupportedError, inverse, product
from weft.torch_backend.values import Operand, Value


def _checked(index: Value, size: Extent, may_be_negative: bool = True) -> Value:
    """The index, counted from the start. A call in which it is out of range fails."""
    if not index.is_float and index.type not in ("bool", "u8"):
        index = index.to("i64")
        return index.builder.arange(size).take(0, index if may_be_negative else (index < 0).where(size, index))
    raise UnsupportedError("an index is a mask")


def _rows(x: Value, dim: int, index: Value) -> Value:
    """Unlike Weft's op, most of PyTorch's refuse a negative index."""
    return x.take(dim, (index < 0).where(x.shape[dim], index))


@lowers("aten.embedding")
def embedding(call: Call, weight: Value, index: Value, *_: Any, **__: Any) -> Value:
    return _rows(weight, 0, index)


@lowers("aten.index_select")
def index_select(call: Call, x: Value, dim: int, index: Value) -> Value:
    return _rows(x if x.rank > 0 else x.flat(), x.axis(dim), index.flat()).reshape(call.shape)


def _places(x: Value, axis: int, index: Value) -> Value:
    """The row-major positions in x that an index of `gather` or `scatter` names."""
    places = _checked(index, x.shape[axis], may_be_negative=False) * product(x.shape[axis + 1 :])
    for other in range(x.rank):
        if other != axis:
            places += x.builder.arange(index.shape[other], 0, product(x.shape[other + 1 :])).along(other, x.rank)
    return places


@lowers("aten.gather")
def gather(call: Call, x: Value, dim: int, index: Value, sparse_grad: bool = False) -> Value:
    x, index = (each if each.rank > 0 else each.flat() for each in (x, index))
    if 0 in index.shape:
        return x.like(0).expand(call.shape)
    axis = x.axis(dim)
    if 0 < axis == x.rank - 1 and index.shape[:-1] == x.shape[:-1]:
        return x.op("gather", (index < 0).where(x.shape[-1], index), axis=axis, batch_axes=axis)
    return x.flat().take(0, _places(x, axis, index)).reshape(call.shape)


class Indexing:
    """NumPy's advanced indexing, as one index into a tensor whose indexed axes are joined into its first."""

    def __init__(self, x: Value, indices: Sequence[Value | None]) -> None:
        chosen = {axis: index for axis, index in enumerate(indices) if index is not None}
        rest = [axis for axis in range(x.rank) if axis not in chosen]
        self.order = [*chosen, *rest]
        self.table = x.permute(self.order).reshape([product(x.shape[a] for a in chosen), *(x.shape[a] for a in rest)])
        self.places = x.builder.of(0, "i64")
        for axis, index in chosen.items():
            self.places = self.places * x.shape[axis] + _checked(index, x.shape[axis])
        # Where the indexed axes are adjacent, the index's own take their place. Otherwise they come first.
        before = min(chosen) if max(chosen) - min(chosen) < len(chosen) else 0
        own, others = list(range(self.places.rank)), [self.places.rank + i for i in range(len(rest))]
        self.result_order = [*others[:before], *own, *others[before:]]


@lowers("aten.index.Tensor", "aten._unsafe_index.Tensor")
def index_(call: Call, x: Value, indices: Sequence[Value | None]) -> Value:
    chosen = [(axis, index) for axis, index in enumerate(indices) if index is not None]
    if len(chosen) == 1 and chosen[0][1].type in ("i32", "i64"):
        return x.take(*chosen[0])
    indexing = Indexing(x, indices)
    return indexing.table.take(0, indexing.places).permute(indexing.result_order)


def _identity(reduce: str, x: Value) -> Operand:
    if reduce in ("amax", "amin"):
        return least(x) if reduce == "amax" else reverse_order(x.like(least(x)))
    return 1 if reduce == "prod" else 0


def _combined(table: Value, places: Value, rows: Value, combiner: str) -> Value:
    """On a GPU, PyTorch too combines floats in any order, unless it is told not to."""
    any_order = not torch.are_deterministic_algorithms_enabled() and table.builder.is_on_gpu
    if table.type == "bool":
        return _combined(table.to("i32"), places, rows.to("i32"), combiner).to("bool")
    return table.op("scatter", places, rows.to(table.type), combiner=combiner, any_order=any_order)


def scatter_rows(table: Value, places: Value, rows: Value, reduce: str | None, include_self: bool = True) -> Value:
    """Writes or combines `rows[i]` into `table[places[i]]`. A negative place drops its row, and the last write wins."""
    builder, count = table.builder, places.shape[0]
    if count == 0:
        return table

    def tally(start: int, terms: Value, combiner: str) -> Value:
        return _combined(builder.of(start, "i32").expand(table.shape[:1]), places, terms, combiner)

    if reduce is None:
        last = tally(-1, builder.arange(count), "max")
        return (last >= 0).along(0, table.rank).where(rows.look_up(0, last), table)
    start = table if include_self else builder.of(_identity(reduce, table), table.type).expand(table.shape)
    if reduce == "amin":
        total = reverse_order(_combined(reverse_order(start), places, reverse_order(rows), "max"))
    else:
        total = _combined(start.wide(), places, rows, {"amax": "max", "prod": "prod"}.get(reduce, "sum"))
    terms = tally(0, builder.of(1, "i32").expand([count]), "sum").along(0, table.rank)
    if reduce == "mean":
        total = total.op("div" if total.is_float else "floor_divide", (terms + int(include_self)).to(total.type))
    return total if include_self else (terms > 0).where(total, table)


@lowers("aten.index_put", "aten._unsafe_index_put")
def index_put(call: Call, x: Value, indices: Sequence[Value | None], values: Value, accumulate: bool = False) -> Value:
    values = values.to(x.type)
    mask = indices[0]
    if len(indices) == 1 and mask is not None and mask.type == "bool" and product(values.shape) == 1:
        value = values.reshape([])
        return mask.reshape([*mask.shape, *([1] * (x.rank - mask.rank))]).where(x + value if accumulate else value, x)
    if len(indices) == 1 and mask is not None and mask.type == "bool":
        chosen, rest = mask.flat(), x.shape[mask.rank :]
        rows = values.expand([values.shape[0] if values.rank > len(rest) else 1, *rest])
        ranks = chosen.where(chosen.op("cumsum", axis=0) - 1, 0) * int(rows.shape[0] != 1)
        if 0 in rows.shape:
            return x
        table, written = x.reshape([chosen.shape[0], *rest]), rows.take(0, ranks)
        return chosen.along(0, table.rank).where(table + written if accumulate else written, table).reshape(x.shape)
    indexing = Indexing(x, indices)
    table, places, order = indexing.table, indexing.places, indexing.result_order
    shape = [*places.shape, *table.shape[1:]]
    rows = values.reshape(values.shape[max(values.rank - len(shape), 0) :]).expand([shape[axis] for axis in order])
    rows = rows.permute(inverse(order)).reshape([product(places.shape), *table.shape[1:]])
    written = scatter_rows(table, places.flat(), rows, "sum" if accumulate else None)
    return written.reshape([x.shape[axis] for axis in indexing.order]).permute(inverse(indexing.order))


@lowers("aten.scatter", "aten.scatter_reduce")
def scatter(
    call: Call, x: Value, dim: int, index: Value, source: Operand, reduce: str | None = None, include_self: bool = True
) -> Value:
    if 0 in index.shape:
        return x
    source = call.builder.of(source, x.type)
    x, index = (each if each.rank > 0 else each.flat() for each in (x, index))
    for axis in range(source.rank):
        source = source.narrow(axis, 0, index.shape[axis])
    reduce = {"add": "sum", "multiply": "prod"}.get(reduce or "", reduce)
    places, rows = _places(x, x.axis(dim), index).flat(), source.expand(index.shape).flat()
    return scatter_rows(x.flat(), places, rows, reduce, include_self).reshape(call.shape)


@lowers("aten.scatter_add")
def scatter_add(call: Call, x: Value, dim: int, index: Value, source: Value) -> Value:
    return scatter(call, x, dim, index, source, "sum")


@lowers("aten.index_reduce")
def index_reduce(
    call: Call, x: Value, dim: int, index: Value, source: Value, reduce: str, include_self: bool = True
) -> Value:
    table, rows = (each.reshape(each.shape or [1]).move(dim, 0) for each in (x, source))
    places = _checked(index.flat(), table.shape[0], may_be_negative=False)
    return scatter_rows(table, places, rows, reduce, include_self).move(0, dim).reshape(call.shape)


@lowers("aten.put")
def put(call: Call, x: Value, index: Value, source: Value, accumulate: bool = False) -> Value:
    places = _checked(index.flat(), product(x.shape))
    return scatter_rows(x.flat(), places, source.flat(), "sum" if accumulate else None).reshape(call.shape)


@lowers("aten.masked_scatter")
def masked_scatter(call: Call, x: Value, mask: Value, source: Value) -> Value:
    if 0 in source.shape:
        raise UnsupportedError("its source is empty")
    chosen = mask.expand(call.shape).flat()
    places = chosen.where(chosen.op("cumsum", axis=0) - 1, 0)
    return chosen.where(source.flat().take(0, places), x.expand(call.shape).flat()).reshape(call.shape)


def _segments(offsets: Value, count: Extent) -> Value:
    """For each of `count` elements, the last segment that starts at it or before."""
    builder = offsets.builder
    ones = builder.of(1, "i32").expand(offsets.shape)
    return _combined(builder.of(0, "i32").expand([count]), offsets, ones, "sum").op("cumsum", axis=0) - 1


@lowers("aten.segment_reduce")
def segment_reduce(
    call: Call,
    x: Value,
    reduce: str,
    lengths: Any = None,
    offsets: Any = None,
    axis: int = 0,
    initial: Any = None,
    **_: Any,
) -> Value:
    """Each row of lengths or of offsets cuts its own line."""
    builder, axis, count = call.builder, x.axis(axis), call.shape[axis]
    ends = offsets.narrow(axis, 1, count) if lengths is None else lengths.op("cumsum", axis=-1)
    starts = offsets.narrow(axis, 0, count) if lengths is None else ends - lengths
    own = builder.arange(x.shape[axis])
    is_inside: Value = (starts.unsqueeze(-1) <= own) & (own < ends.unsqueeze(-1))
    is_inside, x = is_inside.reshape([*is_inside.shape, *[1] * (x.rank - axis - 1)]), x.wide().unsqueeze(axis)
    reduce = {"max": "amax", "min": "amin"}.get(reduce, reduce)
    start: Operand = _identity(reduce, x) if initial is None else initial
    terms = is_inside.where(x, _identity(reduce, x))
    if reduce in ("amax", "amin"):
        sign = 1 if reduce == "amax" else -1
        greatest = (terms * sign).op("reduce_max", axes=[axis + 1], initial=-math.inf)
        return greatest.op("max", x.like(start) * sign) * sign
    if reduce == "prod":
        return terms.reduce("prod", [axis + 1]) * start
    total, sizes = terms.reduce("sum", [axis + 1]) + start, is_inside.reduce("sum", [axis + 1])
    return total if reduce == "sum" else total / (sizes if initial is None else sizes.op("max", 1))


@lowers("aten.nonzero_static")
def nonzero_static(call: Call, x: Value, size: Extent, fill_value: int = -1) -> Value:
    if x.rank == 0:
        return call.builder.of(0, "i64").expand(call.shape)
    chosen, builder = x.flat().ne(0), call.builder
    ranks, own = chosen.where(chosen.op("cumsum", axis=0) - 1, -1), builder.arange(chosen.shape[0])
    found, coordinates = _combined(builder.of(-1, "i64").expand([size]), ranks, own, "max").unsqueeze(1), []
    for axis, extent in enumerate(x.shape):
        rest = found.op("floor_divide", product(x.shape[axis + 1 :]))
        coordinates.append(rest - rest.op("floor_divide", extent) * extent)
    return (found < 0).where(fill_value, builder.add("concat", *coordinates, axis=1))


@lowers("aten.histc")
def histogram(call: Call, x: Value, bins: int = 100, min: Any = 0, max: Any = 0) -> Value:
    """With no range given it takes that of the elements."""
    if not x.is_float or isinstance(min, Value) or isinstance(max, Value) or (min == max and 0 in x.shape):
        raise UnsupportedError("its range is not known, or it counts integers")
    x = x.flat().wide()
    low, high = (
        (-(-x).reduce("reduce_max", [0]), x.reduce("reduce_max", [0])) if min == max else (x.like(min), x.like(max))
    )
    low, high = low.eq(high).where(low - 1, low), low.eq(high).where(high + 1, high)
    places = ((x >= low) & (x <= high)).where(((x - low) * bins / (high - low)).to("i32").op("min", bins - 1), -1)
    return _combined(places.like(0).expand([bins]), places, places.like(1).expand(x.shape), "sum")


@lowers("aten.embedding_renorm")
def embedding_renorm(call: Call, weight: Value, index: Value, max_norm: float, p: float) -> Value:
    places = _checked(index.flat(), weight.shape[0])
    uses = _combined(places.like(0).expand(weight.shape[:1]), places, places.like(1).expand(places.shape), "sum")
    norms = length_of(weight.wide(), p).to("f64").unsqueeze(1)
    return ((uses > 0).unsqueeze(1) & (norms > max_norm)).where(weight.wide() * (max_norm / (norms + 1e-7)), weight)


@lowers("aten._embedding_bag", "aten._embedding_bag_forward_only")
def embedding_bag(
    call: Call,
    weight: Value,
    index: Value,
    offsets: Value,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    scales: Value | None = None,
    include_last_offset: bool = False,
    padding: int = -1,
) -> list[Value]:
    bags = _segments(offsets, index.shape[0])
    rows = _rows(weight, 0, index).wide()
    rows = rows if scales is None else rows * scales.wide().unsqueeze(1)
    table, reduce = rows.like(0).expand(call.shape), ("sum", "mean", "amax")[mode]
    return call.first_alone(scatter_rows(table, index.eq(padding).where(-1, bags), rows, reduce, include_self=False))
