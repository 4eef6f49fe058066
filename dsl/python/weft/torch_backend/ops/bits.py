"""Ops that work on the bits of floats."""

import math

from weft.torch_backend.lowering import Call, lowers
from weft.torch_backend.types import TORCH_TYPES, UnsupportedError
from weft.torch_backend.values import Operand, Value


def _bits(x: Value) -> Value:
    return x.wide().op("bitcast", type="i64" if x.type == "f64" else "i32")


@lowers("aten.view.dtype")
def reinterpret(call: Call, x: Value, _: object) -> Value:
    return x.op("bitcast", type=call.type)


@lowers("aten.signbit", "prims.signbit")
def signbit(call: Call, x: Value) -> Value:
    return (_bits(x) if x.is_float else x) < 0


@lowers("aten.copysign")
def copysign(call: Call, size: Value, sign: Operand) -> Value:
    size, sign = size.to(call.type).wide(), call.builder.of(sign, call.compute_type)
    top = 2 ** (8 * TORCH_TYPES[size.type].itemsize - 1)
    return ((_bits(size) & _bits(size).like(top - 1)) | (_bits(sign) & _bits(sign).like(-top))).op(
        "bitcast", type=size.type
    )


@lowers("aten.nextafter")
def nextafter(call: Call, a: Value, b: Value) -> Value:
    if call.type == "f16":
        raise UnsupportedError("Weft computes f16 as f32, whose steps near 0 differ")
    a, b, step = a.to(call.type).wide(), b.to(call.type).wide(), 1 << 16 if call.type == "bf16" else 1
    least = _bits(a).like(step).op("bitcast", type=a.type)
    moved = (a < b).eq(a > 0).where(_bits(a) + step, _bits(a) - step).op("bitcast", type=a.type)
    return (a.ne(a) | b.ne(b)).where(math.nan, a.eq(b).where(b, a.eq(0).where((b > 0).where(least, -least), moved)))


def _power_of_two(exponent: Value) -> Value:
    return ((exponent.to("i64") + 1023) * (1 << 52)).op("bitcast", type="f64")


def _scaled(x: Value, exponent: Value) -> Value:
    """In three steps, since the power alone may be out of range."""
    exponent = exponent.to("i64").op("max", -2200).op("min", 2200)
    third = exponent.op("floor_divide", 3)
    return x.to("f64") * _power_of_two(third) * _power_of_two(third) * _power_of_two(exponent - third * 2)


@lowers("aten.ldexp")
def ldexp(call: Call, x: Value, exponent: Value) -> Value:
    if not exponent.is_float:
        return _scaled(x, exponent)
    return x.to(call.type) * x.builder.of(2, "f64").op("pow", exponent.to("f64")).to(exponent.type)


@lowers("aten.frexp")
def frexp(call: Call, x: Value) -> tuple[Value, Value]:
    size = x.to("f64").abs()
    is_tiny = size < 2.0**-1000
    field = _bits(is_tiny.where(size * 2.0**100, size)).op("floor_divide", 1 << 52)
    exponent = ((size > 0) & (size < math.inf)).where(is_tiny.where(field - 1122, field - 1022), 0)
    return _scaled(x, -exponent), exponent
