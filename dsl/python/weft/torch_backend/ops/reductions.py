"""Reductions, scans and orderings along axes."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from weft.torch_backend.lowering import Call, lowers
from weft.torch_backend.types import TORCH_TYPES, Extent, UnsupportedError, product
from weft.torch_backend.values import Value

LONGEST_RANKED = 512


def least(x: Value) -> float:
    return -math.inf if x.is_float else 0 if x.type == "bool" else torch.iinfo(TORCH_TYPES[x.type]).min


def reverse_order(x: Value) -> Value:
    """A map that turns the least value into the greatest, keeps a NaN, and is its own inverse."""
    return -x if x.is_float else ~x if x.type == "bool" else -x - 1


def _axes(x: Value, dim: int | Sequence[int] | None) -> Sequence[int]:
    return [dim] if isinstance(dim, int) else dim or range(x.rank)


def _greatest(x: Value, axes: Sequence[int], keepdim: bool, is_min: bool) -> Value:
    if is_min:
        return reverse_order(reverse_order(x).reduce("reduce_max", axes, keepdim))
    return x.reduce("reduce_max", axes, keepdim)


def _is_min(call: Call) -> bool:
    return "min" in str(call.node.target)


@lowers("aten.sum", "aten.mean", "aten.prod", "prims.sum", "prims.prod")
def accumulate(call: Call, x: Value, dim: Any = None, keepdim: bool = False, **_: Any) -> Value:
    op = call.node.target._opname
    axes = dim if call.node.target.namespace == "prims" else _axes(x, dim)
    return x.to(call.type).reduce(op, axes, keepdim)


@lowers("aten.amax", "aten.amin", "aten.max.default", "aten.min.default")
def extreme(call: Call, x: Value, dim: Any = None, keepdim: bool = False) -> Value:
    return _greatest(x, _axes(x, dim), keepdim, _is_min(call))


@lowers("aten.argmax", "aten.argmin")
def place_of_extreme(call: Call, x: Value, dim: int | None = None, keepdim: bool = False) -> Value:
    return (reverse_order(x) if _is_min(call) else x).reduce("argmax", _axes(x, dim), keepdim)


@lowers("aten.max.dim", "aten.min.dim")
def extreme_and_place(call: Call, x: Value, dim: int, keepdim: bool = False) -> tuple[Value, Value]:
    return extreme(call, x, dim, keepdim), place_of_extreme(call, x, dim, keepdim)


@lowers("aten.any")
def any_(call: Call, x: Value, dim: Any = None, keepdim: bool = False) -> Value:
    return x.to("bool").reduce("sum", [] if dim == [] else _axes(x, dim), keepdim) > 0


@lowers("aten.var_mean.correction")
def var_mean(call: Call, x: Value, dim: Any = None, correction: Any = None, keepdim: bool = False) -> tuple[Value, Value]:
    x, axes = x.wide(), _axes(x, dim)
    mean = x.reduce("mean", axes, keepdims=True)
    deviation = x - mean
    count = x.like(product(x.shape[axis] for axis in axes) if x.rank > 0 else 1)
    freedom = (count - (1 if correction is None else correction)).op("max", 0)
    return (deviation * deviation).reduce("sum", axes, keepdim) / freedom, mean.reshape(call.shape)


@lowers("aten.var.correction", "prims.var")
def var(call: Call, x: Value, dim: Any = None, correction: Any = None, keepdim: bool = False, **_: Any) -> Value:
    return var_mean(call, x, dim, correction, keepdim)[0]


@lowers("aten.cumsum")
def cumsum(call: Call, x: Value, dim: int, dtype: Any = None) -> Value:
    return x.to(call.type).op("cumsum", axis=dim) if x.rank > 0 else x


@lowers("aten._softmax")
def softmax(call: Call, x: Value, dim: int, half_to_float: bool = False) -> Value:
    return x.to(call.type).reshape(x.shape or [1]).op("softmax", axis=dim).reshape(call.shape)


def _ranked(x: Value, dim: int, descending: bool, count: Extent | None) -> tuple[Value, Value]:
    """The first `count` of a stable sort, by counting for each element those that come before it."""
    builder, shape = x.builder, x.shape
    row = x.reshape(shape or [1]).move(dim, -1)
    length = row.shape[-1]
    if not isinstance(length, int) or length > LONGEST_RANKED:
        raise UnsupportedError(f"Weft sorts only rows that are known to have at most {LONGEST_RANKED} elements")
    own, other = row.unsqueeze(-1), row.unsqueeze(-2)
    low, high = (own, other) if descending else (other, own)
    # PyTorch takes a NaN for the greatest value.
    is_tied = low.eq(high) | (low.ne(low) & high.ne(high))
    is_before = is_tied.where(builder.arange(length) < builder.arange(length).unsqueeze(1), (low < high) | high.ne(high))
    ranks = is_before.reduce("sum", [-1])
    wanted = builder.arange(length if count is None else count).unsqueeze(1)
    places = ranks.unsqueeze(-2).eq(wanted).reduce("argmax", [-1])
    starts = builder.arange(product(row.shape[:-1]), 0, length).reshape([*row.shape[:-1], 1])
    values = row.reshape([product(row.shape)]).take(0, starts + places)
    return (values.move(-1, dim), places.move(-1, dim)) if shape else (x, places.reshape([]))


@lowers("aten.sort.default", "aten.sort.stable")
def sort(call: Call, x: Value, dim: int = -1, descending: bool = False, stable: Any = None) -> tuple[Value, Value]:
    return _ranked(x, dim, descending, None)


@lowers("aten.topk")
def topk(call: Call, x: Value, k: Extent, dim: int = -1, largest: bool = True, sorted: bool = True) -> tuple[Value, Value]:
    return _ranked(x, dim, largest, k)
