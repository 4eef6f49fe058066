"""Functions of one number."""

import functools
import math
from collections.abc import Callable

from weft.torch_backend.lowering import Call, lowers
from weft.torch_backend.ops.arithmetic import trunc, widened
from weft.torch_backend.values import Value

SAME_NAME = "exp log sqrt rsqrt erf sin cos tan asin acos sinh cosh tanh asinh acosh atanh silu relu"


def _same(op: str, call: Call, x: Value) -> Value:
    return x.to(call.type).op(op)


def _expm1(x: Value) -> Value:
    power = x.op("exp")
    return power.eq(1).where(x, (x.op("abs") < 1).where((power - 1) * (x / power.op("log")), power - 1))


FORMULAS: dict[str, Callable[[Value], Value]] = {
    "reciprocal": lambda x: 1 / x,
    "sigmoid": lambda x: 1 / ((-x).op("exp") + 1),
    "atan": lambda x: x.op("atan2", 1),
    "log2": lambda x: x.to("f64").op("log") / math.log(2),
    "log10": lambda x: x.to("f64").op("log") / math.log(10),
    "exp2": lambda x: x.builder.of(2, "f64").op("pow", x.to("f64")),
    "angle": lambda x: x.ne(x).where(x, (x < 0).where(x.like(math.pi), 0)),
    "log1p": Value.log1p,
    "expm1": _expm1,
    "floor": lambda x: x.op("floor") if x.is_float else x,
    "ceil": lambda x: -(-x).op("floor") if x.is_float else x,
    "trunc": lambda x: trunc(x) if x.is_float else x,
}


def _formula(name: str, call: Call, x: Value) -> Value:
    return FORMULAS[name](*widened(call, x))


for _name in SAME_NAME.split():
    lowers(f"aten.{_name}", f"prims.{_name}")(functools.partial(_same, _name))
for _name in FORMULAS:
    lowers(f"aten.{_name}", f"prims.{_name}")(functools.partial(_formula, _name))


@lowers("aten.round.default", "aten.round.decimals", "prims.round")
def round_(call: Call, x: Value, decimals: int = 0) -> Value:
    if not x.is_float or decimals == 0:
        return x.op("round") if x.is_float else x
    x, scale = x.wide(), 10.0 ** abs(decimals)
    return (x * scale).op("round") / scale if decimals > 0 else (x / scale).op("round") * scale


@lowers("aten.gelu")
def gelu(call: Call, x: Value, approximate: str = "none") -> Value:
    if approximate == "none":
        return x.op("gelu")
    x = x.wide()
    return x * 0.5 * (((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)).op("tanh") + 1)
