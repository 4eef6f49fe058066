"""Special functions, which are computed in f64. Most are a simple model times a table of polynomials."""

import functools
import math
from collections.abc import Callable
from typing import Any

import sympy
import torch

from weft.torch_backend.lowering import Call, lowers
from weft.torch_backend.types import UnsupportedError
from weft.torch_backend.values import Operand, Value

Function = Callable[[Any], Any]
"""It takes one of PyTorch's tensors or a Value, and gives the same kind."""
PIECES = 256
FAR = 40.0
"""Past e to this power, or below its inverse, a function is a constant times its model."""
SHIFT = 8
"""Asymptotic series are summed from this far above their argument."""
BERNOULLI = [float(sympy.bernoulli(2 * k)) for k in range(1, 9)]
special = torch.special


def _fitted(call: Call, function: Function, x: Value, low: float, high: float) -> Value:
    """A smooth function, by a polynomial through PyTorch's own values in each piece of a range that clamps x."""
    terms, width = (12 if call.type == "f64" else 6), (high - low) / PIECES
    points = torch.cos(math.pi * (torch.arange(terms, dtype=torch.float64, device="cpu") + 0.5) / terms)
    middles = low + width * (torch.arange(PIECES, dtype=torch.float64, device="cpu") + 0.5)
    values = function(middles + points[:, None] * (width / 2))
    table = call.builder.add("constant", value=torch.linalg.solve(torch.vander(points), values).contiguous().flatten())
    place = (x.op("max", low).op("min", high) - low) / width
    piece = place.op("floor").op("min", PIECES - 1)
    within, index = (place - piece) * 2 - 1, piece.to("i32")
    factors = (table.look_up(0, index + k * PIECES) for k in range(terms))
    return functools.reduce(lambda total, factor: total * within + factor, factors)


def _like(call: Call, function: Function, model: Function, x: Value, high: float = FAR) -> Value:
    """A function of x >= 0 whose ratio to a model tends to a constant at both ends."""
    ratio = _fitted(call, lambda s: function(s.exp()) / model(s.exp()), x.log(), -FAR, high)
    result: Value = ratio * model(x.op("min", 1e300))
    return result


def _polynomial(x: Value, factors: list[float]) -> Value:
    return functools.reduce(lambda total, factor: total * x + factor, factors[-2::-1], x.like(factors[-1]))


def _erfcx(call: Call, size: Value) -> Value:
    return _like(call, special.erfcx, lambda x: 1 / (x + 1), size)


def _erfc(call: Call, x: Value) -> Value:
    tail = _erfcx(call, x.abs()) * (-x * x).exp()
    return (x < 0).where(2 - tail, tail)


def _tail_point(u: torch.Tensor) -> torch.Tensor:
    """The x for which erfc(x) is exp(-u). Past the range of erfinv it is found by Newton's steps."""
    x = u.sqrt()
    for _ in range(30):
        x = x + (special.erfcx(x).log() - x * x + u) * special.erfcx(x) * (math.sqrt(math.pi) / 2)
    return torch.where(u < 1, torch.erfinv(-torch.expm1(-u)), x)


def _inverse_tail(call: Call, u: Value) -> Value:
    return u.eq(math.inf).where(u, _like(call, _tail_point, lambda x: x / (x + 1).sqrt(), u, high=7))


def _erfinv(call: Call, x: Value) -> Value:
    size = _inverse_tail(call, -(-x.abs()).log1p())
    return (x < 0).where(-size, size)


def _ndtri(call: Call, p: Value) -> Value:
    size = _inverse_tail(call, -(p.op("min", 1 - p) * 2).log()) * math.sqrt(2)
    return (p < 0.5).where(-size, size)


def _is_pole(x: Value) -> Value:
    return (x <= 0) & x.eq(x.op("floor"))


def _lgamma(call: Call, x: Value) -> Value:
    given = (x < 0.5).where(1 - x, x)
    is_small = given < SHIFT
    z = is_small.where(given + SHIFT, given)
    series = _polynomial(1 / (z * z), [b / (2 * k * (2 * k - 1)) for k, b in enumerate(BERNOULLI, 1)]) / z
    skipped = functools.reduce(Value.__mul__, (given + k for k in range(SHIFT)))
    value = (z - 0.5) * (z.log() - 1) + (series + (math.log(2 * math.pi) - 1) / 2) - is_small.where(skipped, 1).log()
    reflected = (math.pi / ((x - x.op("round")) * math.pi).op("sin").abs()).log() - value
    return x.abs().eq(math.inf).where(math.inf, (x.eq(1) | x.eq(2)).where(0, (x < 0.5).where(reflected, value)))


def _digamma(call: Call, x: Value) -> Value:
    given = (x < 0).where(1 - x, x)
    z = given + SHIFT
    series = _polynomial(1 / (z * z), [0, *(b / (2 * k) for k, b in enumerate(BERNOULLI, 1))])
    value = functools.reduce(Value.__sub__, (1 / (given + k) for k in range(SHIFT)), z.log() - 0.5 / z - series)
    reflected = value - math.pi / ((x - x.op("round")) * math.pi).op("tan")
    return (x < 0).where(_is_pole(x).where(math.nan, reflected), x.eq(0).where(-1 / x, value))


def _zeta_of_positive(s: Value, q: Value) -> Value:
    """The first terms, and then Euler and Maclaurin's formula."""
    first = (q.unsqueeze(-1) + q.builder.arange(SHIFT + 2).to("f64")).op("pow", -s.unsqueeze(-1)).reduce("sum", [-1])
    z = q + (SHIFT + 2)
    rest, rising = z / (s - 1) + 0.5, s / z
    for k, bernoulli in enumerate(BERNOULLI, 1):
        rest += rising * (bernoulli / math.factorial(2 * k))
        rising = rising * (s + (2 * k - 1)) * (s + 2 * k) / (z * z)
    power = z.op("pow", -s)
    return first + power.eq(0).where(0, power * rest)


def _zeta(s: Value, q: Value, shape: list[Any]) -> Value:
    """Below 0, where s must be whole, the terms of negative bases are the difference of two more sums."""
    q, s = q.expand(shape), s.expand(shape)
    fraction, complement = q - q.op("floor"), -(-q).op("floor") - q
    starts = [each.unsqueeze(0) for each in ((q > 0).where(q, fraction), complement, (1 - q).abs())]
    sums = _zeta_of_positive(s, q.builder.add("concat", *starts, axis=0))
    above, near, far = (sums.narrow(0, i, 1).reshape(shape) for i in range(3))
    below = s.ne(s.op("floor")).where(math.nan, above + s.like(-1).op("pow", s) * (near - far))
    value = _is_pole(q).where(math.inf, (q > 0).where(above, below))
    return s.eq(1).where(math.inf, (s < 1).where(math.nan, value))


@lowers("aten.special_zeta")
def zeta(call: Call, s: Operand, q: Operand) -> Value:
    return _zeta(call.builder.of(s, "f64"), call.builder.of(q, "f64"), call.shape)


@lowers("aten.polygamma")
def polygamma(call: Call, n: int, x: Value) -> Value:
    x = x.to("f64")
    if n == 0:
        return _digamma(call, x)
    return _zeta(x.like(n + 1), x, call.shape) * ((1 if n % 2 else -1) * math.gamma(min(n + 1, 171)))


def _i0e(call: Call, x: Value) -> Value:
    return _like(call, special.i0e, lambda x: 1 / (x + 1).sqrt(), x.abs())


def _i1e(call: Call, x: Value) -> Value:
    size = _like(call, special.i1e, lambda x: x / (x + 1) / (x + 1).sqrt(), x.abs())
    return (x < 0).where(-size, size)


def _k0e(call: Call, x: Value) -> Value:
    scale = 2 * math.exp(-float(sympy.EulerGamma))
    return x.eq(0).where(
        math.inf, _like(call, special.scaled_modified_bessel_k0, lambda x: (scale / x).log1p() * (x + 1).sqrt(), x)
    )


def _k1e(call: Call, x: Value) -> Value:
    return x.eq(0).where(math.inf, _like(call, special.scaled_modified_bessel_k1, lambda x: (x + 1).sqrt() / x, x))


def _bessel(order: int, is_second_kind: bool, call: Call, x: Value) -> Value:
    """Near 0 it is a table, beside its singular terms. Further out it is a wave, by Hankel's expansion."""
    first = getattr(special, f"bessel_j{order}")
    size, limit = (x if is_second_kind else x.abs()), 24.0
    near = _fitted(call, lambda t: first(t) / t**order, size, 0, limit) * (size if order else 1)
    if is_second_kind:
        second = getattr(special, f"bessel_y{order}")

        def singular(t: Any, j: Any) -> Any:
            return (t.log() * j - (1 / t if order else 0)) * (2 / math.pi)

        regular = _fitted(call, lambda t: second(t) - singular(t, first(t)), size, 0, limit)
        near = size.eq(0).where(-math.inf, regular + singular(size, near))
    factors = [1.0]
    for k in range(1, 18):
        factors.append(factors[-1] * (4 * order**2 - (2 * k - 1) ** 2) / (8 * k))
    square, angle = -1 / (size * size), size - math.pi * (order / 2 + (0.75 if is_second_kind else 0.25))
    wave = _polynomial(square, factors[::2]) * angle.op("cos") - _polynomial(square, factors[1::2]) / size * angle.op(
        "sin"
    )
    value = (size < limit).where(near, wave * (2 / math.pi / size).sqrt())
    return (x < 0).where(-value, value) if order and not is_second_kind else value


FUNCTIONS: dict[str, Callable[[Call, Value], Value]] = {
    "erfc": _erfc,
    "special_erfcx": lambda call, x: (
        (x < 0).where((x * x).exp() * 2, 0) + (x < 0).where(x.like(-1), 1) * _erfcx(call, x.abs())
    ),
    "erfinv": _erfinv,
    "special_ndtri": _ndtri,
    "lgamma": _lgamma,
    "digamma": _digamma,
    "special_i0e": _i0e,
    "special_i1e": _i1e,
    "i0 special_modified_bessel_i0": lambda call, x: _i0e(call, x) * x.abs().exp(),
    "special_i1 special_modified_bessel_i1": lambda call, x: _i1e(call, x) * x.abs().exp(),
    "special_scaled_modified_bessel_k0": _k0e,
    "special_scaled_modified_bessel_k1": _k1e,
    "special_modified_bessel_k0": lambda call, x: _k0e(call, x) * (-x).exp(),
    "special_modified_bessel_k1": lambda call, x: _k1e(call, x) * (-x).exp(),
    "special_spherical_bessel_j0": lambda _, x: x.eq(0).where(1, x.abs().eq(math.inf).where(0, x.op("sin") / x)),
    **{
        f"special_bessel_{kind}{order}": functools.partial(_bessel, order, kind == "y")
        for kind in "jy"
        for order in (0, 1)
    },
}


def _in_f64(function: Callable[[Call, Value], Value], call: Call, x: Value) -> Value:
    return function(call, x.to("f64"))


for _names, _function in FUNCTIONS.items():
    lowers(*(f"aten.{name}" for name in _names.split()))(functools.partial(_in_f64, _function))


def _chebyshev(kind: str, is_shifted: bool, call: Call, given: Operand, degree: Operand) -> Value:
    """By the closed forms. Below 0 it is the mirror image, in which the third and fourth kinds change places."""
    if call.type not in ("f32", "f64"):
        raise UnsupportedError("PyTorch has it only for f32 and f64")
    x, n = call.builder.of(given, "f64"), call.builder.of(degree, "f64").to("i64")
    x = x * 2 - 1 if is_shifted else x
    size, count = x.abs(), n.to("f64")

    def closed(kind: str) -> Value:
        offset, wave = {"t": (0, "cos"), "u": (1, "sin"), "v": (0.5, "cos"), "w": (0.5, "sin")}[kind]
        inside, outside = (
            (angle * (count + offset)).op(name) / (angle * offset).op(name)
            for angle, name in ((size.op("acos"), wave), (size.op("acosh"), f"{wave}h"))
        )
        return size.eq(1).where(count / offset + 1 if wave == "sin" else 1, (size < 1).where(inside, outside))

    mirrored = closed({"v": "w", "w": "v"}.get(kind, kind))
    value = (x < 0).where((n & n.like(1)).ne(0).where(-mirrored, mirrored), closed(kind))
    return (n < 0).where(0, n.eq(0).where(1, value))


for _kind in "tuvw":
    for _prefix in ("", "shifted_"):
        lowers(f"aten.special_{_prefix}chebyshev_polynomial_{_kind}")(
            functools.partial(_chebyshev, _kind, bool(_prefix))
        )
