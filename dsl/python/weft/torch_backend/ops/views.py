"""Ops that only move elements, by rules that do not depend on data."""

from collections.abc import Sequence
from typing import Any

import torch

from weft.torch_backend.lowering import Call, lowers
from weft.torch_backend.ops.indexing import scatter_rows
from weft.torch_backend.types import Extent, UnsupportedError, extent_of, inverse, plain, product
from weft.torch_backend.values import Operand, Value


def _from_start(x: Value, axis: int, position: Extent | None) -> Extent:
    """A position along an axis as Python's slices read it. PyTorch has guarded both comparisons."""
    hint, size = x.builder.hint, x.shape[axis]
    position = position or 0
    if hint(position) < 0:
        position = plain(position + size)
    return 0 if hint(position) < 0 else size if hint(position) > hint(size) else position


def _static(step: Any) -> int:
    if not isinstance(step, int):
        raise UnsupportedError("a step is not a constant")
    return step


@lowers(
    "aten.view.default",
    "aten.view_copy.default",
    "aten._unsafe_view",
    "aten.squeeze",
    "aten.unsqueeze",
    "aten.alias",
    "aten.detach",
)
def reshape(call: Call, x: Value, *_: Any) -> Value:
    return x.reshape(call.shape)


@lowers("aten.permute", "aten.permute_copy")
def permute(call: Call, x: Value, order: Sequence[int]) -> Value:
    return x.permute([x.axis(dim) for dim in order])


@lowers("aten.expand")
def expand(call: Call, x: Value, *_: Any, implicit: bool = False) -> Value:
    return x.expand(call.shape)


@lowers("prims.broadcast_in_dim")
def broadcast_in_dim(call: Call, x: Value, _: Any, axes: Sequence[int]) -> Value:
    sizes = dict(zip(axes, x.shape, strict=True))
    return x.reshape([sizes.get(axis, 1) for axis in range(len(call.shape))]).expand(call.shape)


@lowers("aten.slice.Tensor")
def slice_(call: Call, x: Value, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1) -> Value:
    return x.narrow(x.axis(dim), _from_start(x, dim, start), call.shape[dim], _static(step))


@lowers("aten.narrow_copy")
def narrow(call: Call, x: Value, dim: int, start: Extent, length: Extent) -> Value:
    return x.narrow(x.axis(dim), _from_start(x, dim, start), length)


@lowers("aten.unbind_copy.int")
def unbind(call: Call, x: Value, dim: int = 0) -> list[Value]:
    return [select(call, x, dim, index) for index in range(len(call.node.meta["val"]))]


@lowers("aten.select.int")
def select(call: Call, x: Value, dim: int, index: Extent) -> Value:
    return x.narrow(x.axis(dim), _from_start(x, dim, index), 1).reshape(call.shape)


@lowers("aten.split_with_sizes")
def split(call: Call, x: Value, _: Any, dim: int = 0) -> list[Value]:
    parts = []
    start: Extent = 0
    for part in call.node.meta["val"]:
        parts.append(x.narrow(x.axis(dim), start, extent_of(part.shape[dim])))
        start = plain(start + parts[-1].shape[dim])
    return parts


@lowers("aten.cat")
def cat(call: Call, parts: Sequence[Value], dim: int = 0) -> Value:
    # PyTorch skips an empty vector, whatever the others' rank.
    kept = [part.to(call.type) for part in parts if part.shape != [0]] or [parts[0]]
    return kept[0] if len(kept) == 1 else call.builder.add("concat", *kept, axis=dim)


@lowers("aten.constant_pad_nd")
def pad(call: Call, x: Value, amounts: Sequence[Extent], value: Operand = 0) -> Value:
    if not isinstance(value, int | float):
        raise UnsupportedError("the padding is not a constant")
    value = float(value if x.is_float else bool(value) if x.type == "bool" else int(value))
    return x.op("pad", pad=list(amounts), value=value) if amounts else x


@lowers("aten.replication_pad1d", "aten.replication_pad2d", "aten.replication_pad3d")
def repeat_edges(call: Call, x: Value, amounts: Sequence[Extent]) -> Value:
    return x.op("pad", pad=list(amounts), mode="edge")


@lowers("aten.flip", "prims.rev")
def flip(call: Call, x: Value, dims: Sequence[int]) -> Value:
    for dim in dims if x.rank > 0 else ():
        x = x.look_up(x.axis(dim), call.builder.arange(x.shape[dim], plain(x.shape[dim] - 1), -1))
    return x


@lowers("aten.diagonal")
def diagonal(call: Call, x: Value, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Value:
    first, second = x.axis(dim1), x.axis(dim2)
    matrices = x.permute([*(axis for axis in range(x.rank) if axis not in (first, second)), first, second])
    rows, columns = matrices.shape[-2:]
    places = call.builder.arange(
        call.shape[-1], offset if offset >= 0 else plain(-offset * columns), plain(columns + 1)
    )
    return matrices.reshape([*matrices.shape[:-2], plain(rows * columns)]).look_up(x.rank - 2, places)


@lowers("aten.unfold")
def unfold(call: Call, x: Value, dim: int, size: Extent, step: Extent) -> Value:
    if x.rank == 0:
        return x.expand(call.shape)
    axis = x.axis(dim)
    places = call.builder.arange(call.shape[axis], 0, step).unsqueeze(1) + call.builder.arange(size)
    return x.look_up(axis, places).move(axis + 1, -1)


def _storage(
    call: Call, x: Value, shape: Sequence[Extent], strides: Any, offset: Any
) -> tuple[Value, Value, list[int]]:
    """x's elements in the order of memory, the places among them that a strided view names, and that order of axes."""
    source = call.node.all_input_nodes[0]
    tensor = source.meta["val"]
    is_new = source.op == "call_function" and not getattr(source.target, "is_view", True)
    # Only an offset that is left out follows an input to wherever it lies in its storage.
    if not is_new and (offset is not None or not torch._prims_common.is_non_overlapping_and_dense_or_false(tensor)):
        raise UnsupportedError("it reads the storage around an input or a view")
    hint, places = call.builder.hint, call.builder.of(offset or 0, "i64")
    last = hint(offset or 0) + sum(
        (hint(count) - 1) * hint(stride) for count, stride in zip(shape, strides, strict=True)
    )
    if last >= hint(product(x.shape)) and 0 not in shape:
        raise UnsupportedError("it reads the storage past its operand")
    for axis, (count, stride) in enumerate(zip(shape, strides, strict=True)):
        places = places + call.builder.arange(count, 0, stride).along(axis, len(strides))
    order = sorted(range(x.rank), key=lambda axis: -hint(extent_of(tensor.stride(axis))))
    return x.permute(order).flat(), places, order


@lowers("aten.as_strided", "aten.as_strided_copy")
def as_strided(call: Call, x: Value, shape: Any, strides: Any, offset: Extent | None = None) -> Value:
    elements, places, _ = _storage(call, x, shape, strides, offset)
    return elements.take(0, places)


@lowers("aten.as_strided_scatter")
def as_strided_scatter(call: Call, x: Value, part: Value, shape: Any, strides: Any, offset: Any = None) -> Value:
    elements, places, order = _storage(call, x, shape, strides, offset)
    written = scatter_rows(
        elements, elements.builder.arange(elements.shape[0]).take(0, places.flat()), part.flat(), None
    )
    return written.reshape([x.shape[axis] for axis in order]).permute(inverse(order))


def _overwritten(x: Value, axis: int, part: Value, start: Extent, step: int) -> Value:
    count = part.shape[axis]
    if count == 0:
        return x
    if step == 1:
        after = plain(start + count)
        pieces = [x.narrow(axis, 0, start), part, x.narrow(axis, after, plain(x.shape[axis] - after))]
        pieces = [piece for piece in pieces if piece.shape[axis] != 0]
        return pieces[0] if len(pieces) == 1 else x.builder.add("concat", *pieces, axis=axis)
    distances = x.builder.arange(x.shape[axis], plain(0 - start))
    nearest = distances.op("floor_divide", step).op("max", 0).op("min", plain(count - 1))
    return (nearest * step).eq(distances).along(axis, x.rank).where(part.look_up(axis, nearest), x)


@lowers("aten.slice_scatter")
def slice_scatter(
    call: Call, x: Value, part: Value, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1
) -> Value:
    return _overwritten(x, x.axis(dim), part.to(x.type), _from_start(x, dim, start), _static(step))


@lowers("aten.select_scatter")
def select_scatter(call: Call, x: Value, part: Value, dim: int, index: Extent) -> Value:
    return _overwritten(x, x.axis(dim), part.to(x.type).unsqueeze(x.axis(dim)), _from_start(x, dim, index), 1)


@lowers("aten.diagonal_scatter")
def diagonal_scatter(call: Call, x: Value, part: Value, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Value:
    if part.shape[-1] == 0:
        return x
    axes = [x.axis(dim1), x.axis(dim2)]
    order = [*(axis for axis in range(x.rank) if axis not in axes), *axes]
    rows, columns = call.builder.arange(x.shape[dim1]).unsqueeze(1), call.builder.arange(x.shape[dim2])
    places = rows.op("min", columns).op("min", plain(part.shape[-1] - 1))
    spread = part.to(x.type).look_up(part.rank - 1, places)
    return (columns - rows).eq(offset).where(spread, x.permute(order)).permute(inverse(order))
