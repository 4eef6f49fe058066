"""Reductions along axes."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch

from weft.torch_backend.lowering import Call, lowers
from weft.torch_backend.types import TORCH_TYPES, product
from weft.torch_backend.values import Value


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
    x = x.to(call.type)
    return (x.wide() if op == "mean" else x).reduce(op, axes, keepdim)  # A variance may then share the mean.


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
def var_mean(
    call: Call, x: Value, dim: Any = None, correction: Any = None, keepdim: bool = False
) -> tuple[Value, Value]:
    x, axes = x.wide(), _axes(x, dim)
    mean = x.reduce("mean", axes, keepdims=True)
    deviation = x - mean
    count = x.like(product(x.shape[axis] for axis in axes) if x.rank > 0 else 1)
    freedom = (count - (1 if correction is None else correction)).op("max", 0)
    return (deviation * deviation).reduce("sum", axes, keepdim) / freedom, mean.reshape(call.shape)


@lowers("aten.var.correction", "prims.var")
def var(call: Call, x: Value, dim: Any = None, correction: Any = None, keepdim: bool = False, **_: Any) -> Value:
    return var_mean(call, x, dim, correction, keepdim)[0]


@lowers("aten.cumsum", "aten.cumprod.default", "aten.logcumsumexp.default")
def scan(call: Call, x: Value, dim: int, dtype: Any = None) -> Value:
    return x.to(call.type).op(call.node.target._opname, axis=dim) if x.rank > 0 else x


@lowers("aten._trilinear")
def trilinear(call: Call, a: Value, b: Value, c: Value, *lists: Any) -> Value:
    factors = []
    for x, added in zip((a, b, c), lists, strict=False):
        factors.append(functools.reduce(Value.unsqueeze, sorted(added), x.wide()))
    return (factors[0] * factors[1] * factors[2]).reduce("sum", lists[3])


@lowers("aten._softmax")
def softmax(call: Call, x: Value, dim: int, half_to_float: bool = False) -> Value:
    return x.to(call.type).reshape(x.shape or [1]).op("softmax", axis=dim).reshape(call.shape)


def length_of(differences: Value, p: float) -> Value:
    sizes = differences.op("abs")
    if p == 0:
        return sizes.ne(0).reduce("sum", [-1])
    if p == math.inf:
        return sizes.op("reduce_max", axes=[-1], keepdims=False, initial=0.0)
    if p in (1, 2):
        return sizes.reduce("sum", [-1]) if p == 1 else (sizes * sizes).reduce("sum", [-1]).op("sqrt")
    return sizes.to("f64").op("pow", p).reduce("sum", [-1]).op("pow", 1 / p)


@lowers("aten._cdist_forward")
def distances(call: Call, a: Value, b: Value, p: float, _: Any) -> Value:
    return length_of(a.wide().unsqueeze(-2) - b.wide().unsqueeze(-3), p)


@lowers("aten._pdist_forward")
def distances_within(call: Call, x: Value, p: float = 2) -> Value:
    """The pairs are the upper triangle's, row by row."""
    count, builder = x.shape[0], call.builder
    rows, pairs = builder.arange(count), builder.arange(call.shape[0])
    starts = (rows * (rows * -1 + count + count - 1)).op("floor_divide", 2)
    first = (starts <= pairs.unsqueeze(1)).reduce("sum", [1]) - 1
    second = pairs - starts.take(0, first) + first + 1
    return length_of(x.wide().take(0, first) - x.wide().take(0, second), p)
