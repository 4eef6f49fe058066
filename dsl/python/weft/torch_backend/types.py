"""PyTorch's element types and sizes in Weft's terms."""

import functools
import hashlib
import math
from typing import Any, TypeAlias

import sympy
import torch
from torch.utils._sympy.functions import FloorDiv, Max, Min, Mod, PythonMod

from weft._error import Error
from weft._native import Dim

Extent: TypeAlias = int | Dim
"""It is an int wherever it is constant."""

TORCH_TYPES = {
    "f64": torch.float64,
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "e4m3": torch.float8_e4m3fn,
    "e5m2": torch.float8_e5m2,
    "i64": torch.int64,
    "i32": torch.int32,
    "i16": torch.int16,
    "i8": torch.int8,
    "u64": torch.uint64,
    "u32": torch.uint32,
    "u16": torch.uint16,
    "u8": torch.uint8,
    "bool": torch.bool,
}
WEFT_TYPES = {dtype: name for name, dtype in TORCH_TYPES.items()}
with torch._subclasses.fake_tensor.unset_fake_temporarily():
    E4M3_SATURATES = not torch.tensor(1e9, device="cpu").to(torch.float8_e4m3fn).isnan()
    """Later releases of PyTorch take what overflows e4m3 to its largest value, where Weft gives a NaN."""


class UnsupportedError(Exception):
    """Why a node is left to PyTorch."""


def weft_type(dtype: torch.dtype) -> str:
    """For a complex type, that of its parts."""
    dtype = dtype.to_real() if dtype.is_complex else dtype
    if dtype not in WEFT_TYPES:
        raise UnsupportedError(f"Weft has no type {dtype}")
    return WEFT_TYPES[dtype]


def computed_in(element: str) -> str:
    return "f32" if element in ("f16", "bf16", "e4m3", "e5m2") else element


def plain(extent: Extent) -> Extent:
    return extent if isinstance(extent, int) or extent.constant is None else extent.constant


def product(extents: Any) -> Extent:
    return plain(math.prod(extents))


DERIVED: dict[str, sympy.Expr] = {}
"""Sizes that a Dim cannot express, such as a minimum. Each is a symbol of its own, whose value a call works out."""


@functools.lru_cache(maxsize=4096)
def _dim_of(expr: sympy.Expr) -> Extent:
    try:
        return _polynomial_of(expr)
    except (UnsupportedError, Error):
        if not isinstance(expr, Min | Max | FloorDiv | Mod | PythonMod) or not expr.is_nonnegative:
            raise
    name = f"d{hashlib.sha256(str(expr).encode()).hexdigest()[:12]}"
    DERIVED[name] = expr
    return Dim(name)


def _polynomial_of(expr: sympy.Expr) -> Extent:
    if expr.is_Integer:
        return int(expr)
    if expr.is_Symbol:
        return Dim(expr.name)
    if not isinstance(expr, sympy.Add | sympy.Mul | sympy.Pow | FloorDiv | Mod | PythonMod):
        raise UnsupportedError(f"a size is computed with {type(expr).__name__}")
    parts: list[Any] = [_dim_of(part) for part in expr.args]
    if isinstance(expr, sympy.Add):
        return plain(sum(parts))
    if isinstance(expr, sympy.Mul):
        return product(parts)
    if isinstance(expr, sympy.Pow):
        if not isinstance(parts[1], int) or parts[1] < 0:
            raise UnsupportedError("a size is computed with a power")
        return product([parts[0]] * parts[1])
    quotient = parts[0] // parts[1]
    return plain(quotient if isinstance(expr, FloorDiv) else parts[0] - quotient * parts[1])


def extent_of(size: int | torch.SymInt) -> Extent:
    """It reads the expression, and so adds no guard."""
    return size if isinstance(size, int) else _dim_of(size.node.expr)


def hint_of(size: int | torch.SymInt) -> int:
    """A size's value in the call that is being traced."""
    hint = size if isinstance(size, int) else size.node.hint
    if hint is None:
        raise UnsupportedError("a size depends on data")
    return int(hint)


def memory_order(tensor: torch.Tensor) -> list[int]:
    """A tensor's axes from the outermost in memory to the innermost. Those with no say in that keep their places."""
    strides = [hint_of(stride) for stride in tensor.stride()]
    free = [axis for axis, size in enumerate(tensor.shape) if hint_of(size) > 1 and strides[axis] > 0]
    order = list(range(tensor.dim()))
    for place, axis in zip(free, sorted(free, key=lambda axis: -strides[axis]), strict=True):
        order[place] = axis
    return order


def stored_as(value: Any) -> tuple[str, list[Extent], list[int]]:
    """The type, shape and memory order that a tensor, or a number known only at run time, has in a graph."""
    if not isinstance(value, torch.Tensor):
        return "f64" if isinstance(value, torch.SymFloat) else "i64", [], []
    if value.layout != torch.strided or value.is_nested:
        raise UnsupportedError("a tensor is not strided")
    shape, order = [extent_of(size) for size in value.shape], memory_order(value)
    return weft_type(value.dtype), *(([*shape, 2], [*order, len(order)]) if value.is_complex() else (shape, order))


def inverse(order: list[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)
