"""Complex tensors, as pairs of real ones, and Fourier transforms."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from torch.utils import _pytree

from weft.torch_backend.lowering import RULES, Call, lowers_complex
from weft.torch_backend.ops import creation, indexing, reductions, views  # noqa: F401
from weft.torch_backend.types import Extent, UnsupportedError, plain, product
from weft.torch_backend.values import Complex, Value

PARTWISE = """
    view.default view_copy.default _unsafe_view squeeze unsqueeze alias detach permute permute_copy expand slice.Tensor
    select.int split_with_sizes flip index_select index.Tensor gather diagonal unfold
"""
LARGEST_RADIX = 32
LONGEST_PRIME = 2048


def _complex(call: Call, x: Any) -> Complex:
    """Any operand, in the type in which the result is computed."""
    parts = (x.real, x.imag) if isinstance(x, Complex | complex) else (x, 0)
    real, imag = (call.builder.of(part, call.compute_type) for part in parts)
    return Complex(real, imag.expand(real.shape))


def _partwise(op: str, call: Call, x: Complex, *args: Any, **kwargs: Any) -> Any:
    return _pytree.tree_map(Complex, *(RULES[op](call, part, *args, **kwargs) for part in (x.real, x.imag)))


for _name in PARTWISE.split():
    lowers_complex(f"aten.{_name}")(functools.partial(_partwise, f"aten.{_name}"))


@lowers_complex("aten.sum", "aten.mean", "aten.cumsum")
def accumulate(call: Call, x: Any, *args: Any, **kwargs: Any) -> Any:
    if not call.result.is_complex():
        raise UnsupportedError("it sums complex numbers as real ones")
    return _partwise(f"aten.{call.node.target._opname}", call, _complex(call, x), *args, **kwargs)


@lowers_complex("aten.constant_pad_nd")
def pad(call: Call, x: Complex, amounts: Sequence[Extent], value: Any = 0) -> Complex:
    if not isinstance(value, int | float | complex):
        raise UnsupportedError("the padding is not a constant")
    return Complex(views.pad(call, x.real, amounts, value.real), views.pad(call, x.imag, amounts, value.imag))


@lowers_complex("aten.cat")
def cat(call: Call, parts: Sequence[Any], dim: int = 0) -> Complex:
    pairs = [_complex(call, part) for part in parts]
    return Complex(views.cat(call, [x.real for x in pairs], dim), views.cat(call, [x.imag for x in pairs], dim))


@lowers_complex("aten.clone", "aten._to_copy", "prims.convert_element_type")
def convert(call: Call, x: Any, *_: Any, **options: Any) -> Any:
    creation.refuse_pinned(options)
    if call.result.is_complex():
        return _complex(call, x)
    return x.real.ne(0) | x.imag.ne(0) if call.type == "bool" else creation.convert(call, x.real)


@lowers_complex("aten.view_as_complex")
def view_as_complex(call: Call, x: Value) -> Complex:
    return Complex.of_pairs(x)


@lowers_complex("aten.view_as_real")
def view_as_real(call: Call, x: Complex) -> Value:
    return x.pairs()


@lowers_complex("aten.complex")
def from_parts(call: Call, real: Value, imag: Value) -> Complex:
    return Complex(real.expand(call.shape), imag.expand(call.shape))


@lowers_complex("aten.polar")
def polar(call: Call, size: Value, angle: Value) -> Complex:
    return Complex(size * angle.op("cos"), size * angle.op("sin"))


@lowers_complex("aten._conj", "aten._conj_physical")
def conjugate(call: Call, x: Complex) -> Complex:
    return Complex(x.real, -x.imag)


@lowers_complex("aten.neg")
def negative(call: Call, x: Complex) -> Complex:
    return Complex(-x.real, -x.imag)


@lowers_complex("aten.angle")
def angle_of(call: Call, x: Complex) -> Value:
    return x.imag.op("atan2", x.real)


@lowers_complex("aten.abs")
def absolute(call: Call, x: Complex) -> Value:
    size: Value = RULES["aten.hypot"](call, x.real, x.imag)
    return size


@lowers_complex("aten.add", "aten.sub")
def add(call: Call, a: Any, b: Any, alpha: Any = 1) -> Complex:
    x, y, op = _complex(call, a), _complex(call, b), call.node.target._opname
    y = y if alpha == 1 else y * _complex(call, alpha)
    return Complex(x.real.op(op, y.real), x.imag.op(op, y.imag))


@lowers_complex("aten.mul")
def multiply(call: Call, a: Any, b: Any) -> Complex:
    return _complex(call, a) * _complex(call, b)


def _roots(like: Value, rows: Extent, columns: Extent, length: Extent, sign: int) -> Complex:
    """Element (j, k) is the j·k-th power of a root of unity."""
    builder = like.builder
    powers, size = builder.arange(rows).unsqueeze(1) * builder.arange(columns), builder.of(length, "i64")
    angles = (powers - powers.op("floor_divide", size) * size).to("f64") / size.to("f64") * (sign * 2 * math.pi)
    return Complex(angles.op("cos").to(like.type), angles.op("sin").to(like.type))


def _transform(x: Complex, sign: int) -> Complex:
    """Along the last axis. A long one is cut into a matrix, whose columns and then rows are transformed."""
    *outer, length = x.real.shape
    radices = (k for k in range(LARGEST_RADIX, 1, -1) if isinstance(length, int) and length % k == 0)
    radix = next(radices, length)
    if radix == length:
        if x.real.builder.hint(length) > LONGEST_PRIME:
            raise UnsupportedError("its length is long, and has no small factor that is known")
        roots, rows = _roots(x.real, length, length, length, sign), x.each(Value.reshape, [product(outer), length])
        return rows.times(roots, lambda a, b: a.op("matmul", b)).each(Value.reshape, [*outer, length])
    rest = plain(length // radix)
    columns = _transform(x.each(Value.reshape, [product(outer), radix, rest]).each(Value.move, 1, 2), sign)
    rows = _transform((columns * _roots(x.real, rest, radix, length, sign)).each(Value.move, 1, 2), sign)
    return rows.each(Value.move, 1, 2).each(Value.reshape, [*outer, length])


def _along(x: Complex, dims: Sequence[int], sign: int, normalization: int) -> Complex:
    for dim in dims:
        scale = x.real.like(x.real.shape[dim]).op("pow", -normalization / 2)
        x = _transform(x.each(Value.move, dim, -1), sign).each(Value.move, -1, dim).each(Value.__mul__, scale)
    return x


@lowers_complex("aten._fft_c2c")
def fft(call: Call, x: Complex, dims: Sequence[int], normalization: int, forward: bool) -> Complex:
    return _along(_complex(call, x), dims, -1 if forward else 1, normalization)


@lowers_complex("aten._fft_r2c")
def fft_of_real(call: Call, x: Value, dims: Sequence[int], normalization: int, onesided: bool) -> Complex:
    last = x.axis(dims[-1])
    half = _along(_complex(call, x), [last], -1, normalization).each(Value.narrow, last, 0, call.shape[last])
    return _along(half, dims[:-1], -1, normalization)


@lowers_complex("aten._fft_c2r")
def fft_to_real(call: Call, x: Complex, dims: Sequence[int], normalization: int, length: Extent) -> Value:
    """Each frequency but the first and the middle one also stands for its mirror image."""
    last, count = x.real.axis(dims[-1]), plain(length // 2 + 1)
    half = _along(_complex(call, x).each(Value.narrow, last, 0, count), dims[:-1], 1, normalization)
    twice = call.builder.arange(count, 0, 2).along(last, x.real.rank)
    is_alone = twice.eq(0) | twice.eq(length)
    half = Complex(is_alone.where(half.real, half.real * 2), is_alone.where(0, half.imag * 2))
    whole = half.each(lambda part: part.op("pad", after=[plain(length - count)], axes=[last]))
    return _along(whole, [last], 1, normalization).real
