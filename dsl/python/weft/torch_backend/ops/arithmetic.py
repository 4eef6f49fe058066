"""Arithmetic, comparisons and logic on each element."""

import functools
from typing import Any

import torch
from torch.fx.node import map_arg

from weft.torch_backend.lowering import Call, lowers
from weft.torch_backend.types import UnsupportedError, weft_type
from weft.torch_backend.values import Operand, Value


def promoted(call: Call, *operands: Operand) -> list[Value]:
    """The operands in the result's type, or numbers in the type in which that is computed."""
    return [call.builder.of(x, call.type if isinstance(x, Value) else call.compute_type) for x in operands]


def widened(call: Call, *operands: Operand) -> list[Value]:
    """For a formula of several steps, which must round only at its end."""
    return [call.builder.of(x, call.compute_type) for x in operands]


def trunc(x: Value) -> Value:
    return (x < 0).where(-(-x).op("floor"), x.op("floor"))


def has_sign_bit(x: Value) -> Value:
    return (x < 0) | ((1 / x) < 0)


def _binary(op: str, call: Call, a: Operand, b: Operand) -> Value:
    return call.builder.add(op, *promoted(call, a, b))


def _comparison(op: str, call: Call, a: Operand, b: Operand) -> Value:
    given = map_arg(call.node.args, lambda node: node.meta["val"])
    # PyTorch compares in the promoted type, to which it rounds a number.
    numbers: dict[type, Any] = {torch.SymInt: 0, torch.SymFloat: 0.0}
    common = weft_type(torch.result_type(*(numbers.get(type(x), x) for x in given)))
    return call.builder.add(op, call.builder.of(a, common), call.builder.of(b, common))


def _logical(op: str, call: Call, a: Value, b: Value) -> Value:
    return a.to("bool").op(op, b.to("bool"))


for _name in ("mul", "div", "maximum", "minimum", "atan2", "bitwise_and", "bitwise_or", "bitwise_xor"):
    lowers(f"aten.{_name}", f"prims.{_name}")(functools.partial(_binary, _name))
for _name in ("left", "right"):
    lowers(f"aten.bitwise_{_name}_shift", f"aten.__{_name[0]}shift__")(functools.partial(_binary, f"shift_{_name}"))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    lowers(f"aten.{_name}", f"prims.{_name}")(functools.partial(_comparison, _name))
for _name in ("and", "or", "xor"):
    lowers(f"aten.logical_{_name}")(functools.partial(_logical, f"bitwise_{_name}"))


def _scaled_sum(op: str, call: Call, a: Operand, b: Operand, alpha: Any = 1) -> Value:
    if alpha == 1:
        return _binary(op, call, a, b)
    x, y, scale = widened(call, a, b, alpha)
    return x.op(op, y * scale)


lowers("aten.add")(functools.partial(_scaled_sum, "add"))
lowers("aten.sub")(functools.partial(_scaled_sum, "sub"))


def _fmod(a: Value, b: Value) -> Value:
    if not a.is_float:
        floored = a - a.op("floor_divide", b) * b
        return (floored.ne(0) & (a < 0).ne(b < 0)).where(floored - b, floored)
    if a.type == "f64":
        raise UnsupportedError("Weft has no exact remainder of f64")
    # A quotient of up to 28 bits times an f32 is exact in f64. Each step takes off that much of what is left.
    rest, size = a.op("abs").to("f64"), b.op("abs").to("f64")
    for exponent in range(28 * 9, -1, -28):
        step = size * 2.0**exponent
        rest = (rest >= step).where(rest - (rest / step).op("floor") * step, rest)
    return has_sign_bit(a).where(-rest, rest).to(a.type)


def _remainder(a: Value, b: Value) -> Value:
    if not a.is_float:
        return a - a.op("floor_divide", b) * b
    rest = _fmod(a, b)
    return (rest.ne(0) & (rest < 0).ne(b < 0)).where(rest + b, rest)


@lowers("aten.fmod", "prims.fmod")
def fmod(call: Call, a: Operand, b: Operand) -> Value:
    return _fmod(*(x.wide() for x in (call.builder.of(a, call.type), call.builder.of(b, call.type))))


@lowers("aten.remainder")
def remainder(call: Call, a: Operand, b: Operand) -> Value:
    return _remainder(*(x.wide() for x in (call.builder.of(a, call.type), call.builder.of(b, call.type))))


@lowers("aten.div.Tensor_mode", "aten.div.Scalar_mode", "aten.floor_divide")
def divide(call: Call, a: Operand, b: Operand, rounding_mode: str | None = "floor") -> Value:
    x, y = widened(call, a, b)
    if rounding_mode is None:
        return x / y
    if not x.is_float:
        return (x if rounding_mode == "floor" else x - _fmod(x, y)).op("floor_divide", y)
    if rounding_mode == "trunc":
        return trunc((x / y).to(call.type).wide())
    rest = _fmod(x, y)
    quotient = ((x - rest) / y).op("round")
    floored = (rest.ne(0) & (rest < 0).ne(y < 0)).where(quotient - 1, quotient)
    return y.eq(0).where(x / y, floored)


@lowers("prims.div")
def prims_divide(call: Call, a: Operand, b: Operand) -> Value:
    return divide(call, a, b, None if call.result.is_floating_point() else "trunc")


@lowers("aten.pow", "prims.pow")
def power(call: Call, a: Operand, b: Operand) -> Value:
    (x,) = widened(call, a)
    if isinstance(b, int | float) and b == int(min(max(b, 0), 4 if x.is_float else 64)):
        return functools.reduce(Value.__mul__, [x] * int(b)) if b else x.like(1).expand(x.shape)
    if not x.is_float:
        raise UnsupportedError("an integer has an exponent that is not a small constant")
    if isinstance(b, int | float) and b in (0.5, -0.5, -1, -2):
        return x.op("sqrt") if b == 0.5 else x.op("rsqrt") if b == -0.5 else 1 / (x if b == -1 else x * x)
    # The error of an f32 power grows with its exponent, past what PyTorch's has.
    return x.to("f64").op("pow", widened(call, b)[0].to("f64"))


@lowers("aten.neg", "prims.neg")
def negative(call: Call, x: Value) -> Value:
    return -x


@lowers("aten.abs", "prims.abs")
def absolute(call: Call, x: Value) -> Value:
    return x.op("abs")


@lowers("aten.sign", "prims.sign")
def sign(call: Call, x: Value) -> Value:
    return x if x.type == "bool" else (x > 0).to(x.type) - (x < 0).to(x.type)


@lowers("aten.bitwise_not", "prims.bitwise_not")
def bitwise_not(call: Call, x: Value) -> Value:
    return ~x if x.type == "bool" else -x - 1


@lowers("aten.logical_not")
def logical_not(call: Call, x: Value) -> Value:
    return ~x


@lowers("aten.isnan")
def isnan(call: Call, x: Value) -> Value:
    return x.ne(x)


@lowers("aten.isinf")
def isinf(call: Call, x: Value) -> Value:
    return x.op("abs").eq(torch.inf) if x.is_float else x.ne(x)


@lowers("aten.fmax", "prims.fmax", "aten.fmin", "prims.fmin")
def extreme_number(call: Call, a: Value, b: Value) -> Value:
    x, y = promoted(call, a, b)
    return x.ne(x).where(y, y.ne(y).where(x, x.op("max" if "fmax" in str(call.node.target) else "min", y)))


@lowers("aten.where.self", "prims.where")
def where(call: Call, condition: Value, a: Operand, b: Operand) -> Value:
    return condition.to("bool").where(call.builder.of(a, call.type), call.builder.of(b, call.type))


@lowers("aten.clamp")
def clamp(call: Call, x: Value, min: Any = None, max: Any = None) -> Value:
    x = x.to(call.type)
    for op, limit in (("max", min), ("min", max)):
        x = x if limit is None else x.op(op, call.builder.of(limit, call.type))
    return x


@lowers("aten.hypot")
def hypot(call: Call, a: Value, b: Value) -> Value:
    if call.type == "f64":
        raise UnsupportedError("the squares of f64 may overflow")
    x, y = (each.to("f64").op("abs") for each in promoted(call, a, b))
    return (x.eq(torch.inf) | y.eq(torch.inf)).where(torch.inf, (x * x + y * y).op("sqrt"))
