"""For each op of a graph, its inputs and what PyTorch makes of them."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn import functional

TYPES = {
    "f64": torch.float64,
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "i64": torch.int64,
    "i32": torch.int32,
    "i16": torch.int16,
    "i8": torch.int8,
    "u8": torch.uint8,
    "bool": torch.bool,
}
INT_MAX = 2**31 - 1
SPECIAL = [math.inf, -math.inf, math.nan, 0.0, -0.0, 1.0, -1.0, 0.3, -2.7, 1e-7, 1e-40, 30.0, -120.0, 65504.0, 3e38]

Shape = Sequence[int]
Function = Callable[..., Any]


@dataclass
class Case:
    op: str
    inputs: list[torch.Tensor]
    expected: list[torch.Tensor]  # Empty if Weft must refuse the inputs.
    attrs: dict[str, Any] = field(default_factory=dict)
    exact: bool = False  # To the bit, but for a NaN's.


Cases = Iterator[Case]


def random(dtype: torch.dtype, shape: Shape) -> torch.Tensor:
    values = torch.randn(shape, dtype=torch.float64)
    if dtype.is_floating_point:
        return values.to(dtype)
    return values > 0 if dtype == torch.bool else (values * 9).long().to(dtype)


def special(dtype: torch.dtype) -> torch.Tensor:
    if dtype.is_floating_point:
        return torch.tensor(SPECIAL, dtype=torch.float64).to(dtype)
    return torch.tensor([0, 1, -1, 7, -300, 2**24 + 1, INT_MAX, -INT_MAX - 1, 2**53 + 1, 2**63 - 1]).to(dtype)


def samples(dtype: torch.dtype, shape: Shape) -> Iterator[torch.Tensor]:
    """Random values, then the same with each infinity, a NaN, and both infinities."""
    yield random(dtype, shape)
    if dtype.is_floating_point:
        for planted in ([math.inf], [-math.inf], [math.nan], [math.inf, -math.inf]):
            values = random(dtype, shape)
            for value in planted:
                values.view(-1)[torch.randint(values.numel(), ())] = value
            yield values


def floated(function: Function) -> Function:
    return lambda x, **options: function(x if x.is_floating_point() else x.float(), **options)


def narrowed(x: torch.Tensor, source: torch.dtype) -> torch.Tensor:
    """Weft's sum of bools is an i32."""
    return x.int() if x.dtype == torch.int64 and source == torch.bool else x


def saturated(x: torch.Tensor, target: torch.dtype) -> torch.Tensor:
    """PyTorch leaves a float that the integer type does not hold undefined."""
    limits = torch.iinfo(target)
    return torch.tensor([int(min(max(value, limits.min), limits.max)) for value in x.double().nan_to_num(0).tolist()])


UNARY: dict[str, Function] = {
    "neg": torch.neg,
    "exp": torch.exp,
    "log": torch.log,
    "sqrt": torch.sqrt,
    "rsqrt": torch.rsqrt,
    "erf": torch.erf,
    "tanh": torch.tanh,
    "sin": torch.sin,
    "cos": torch.cos,
    "relu": torch.relu,
    "gelu": floated(functional.gelu),
    "silu": floated(functional.silu),
}
UNARY |= {name: getattr(torch, name) for name in ["tan", "asin", "acos", "sinh", "cosh", "asinh", "acosh", "atanh"]}
UNARY |= {"abs": torch.abs, "floor": floated(torch.floor), "round": floated(torch.round)}
BINARY: dict[str, Function] = {
    name: getattr(torch, name) for name in ["add", "sub", "mul", "div", "eq", "ne", "lt", "le", "gt", "ge"]
}
BINARY["max"] = torch.maximum
BINARY["min"] = torch.minimum
BROADCASTS: list[tuple[Shape, Shape]] = [([37], [37]), ([3, 1, 5], [7, 1]), ([], [2, 3]), ([1], []), ([], [])]


def pointwise(dtype: torch.dtype) -> Cases:
    for (op, function), x in itertools.product(
        UNARY.items(), [special(dtype), random(dtype, [3, 67]), random(dtype, [])]
    ):
        refused = dtype == torch.bool and op in ("neg", "relu", "abs")
        yield Case(op, [x], [] if refused else [function(x)], exact=op in ("neg", "relu"))
    pairs = [(random(dtype, a), random(dtype, b)) for a, b in BROADCASTS] + [(special(dtype)[:, None], special(dtype))]
    for (op, function), (a, b) in itertools.product(BINARY.items(), pairs):
        # Which zero is the greater varies with PyTorch's vector width.
        exact = op not in ("max", "min")
        yield Case(op, [a, b], [] if dtype == torch.bool and op == "sub" else [function(a, b)], exact=exact)
    for a, b in pairs:
        condition = random(torch.bool, [2, 1, 1, 1])
        yield Case("select", [condition, a, b], [torch.where(condition, a, b)], exact=True)


def promotions(dtype: torch.dtype) -> Cases:
    """On values that every type holds, since PyTorch rounds mixed operands to a half where Weft keeps f32."""
    for other, (first, second) in itertools.product(TYPES.values(), BROADCASTS[1:]):
        a, b = (random(torch.int32, first).abs() / 4).to(dtype), (random(torch.int32, second).abs() / 4).to(other)
        if any(x.dtype == torch.int64 and x.ndim == 0 for x in (a, b)):
            continue  # PyTorch may narrow it, and Weft does not.
        for op in ("add", "mul", "div", "max", "lt"):
            yield Case(op, [a, b], [BINARY[op](a, b)])
        condition = random(torch.bool, [4, 1, 1, 1])
        yield Case("select", [condition, a, b], [torch.where(condition, a, b)])


def conversions(dtype: torch.dtype) -> Cases:
    # PyTorch takes an f64 to a half by way of f32 where Weft rounds once, so these values fit an f32.
    values = random(dtype, [501]).float().to(dtype)
    for (name, target), x in itertools.product(TYPES.items(), [special(dtype), values]):
        truncates = dtype.is_floating_point and not target.is_floating_point and target != torch.bool
        source = saturated(x, target) if truncates else x
        yield Case("cast", [x], [source.to(target)], {"type": name}, exact=True)
    name = next(name for name in TYPES if TYPES[name] == dtype)
    for x in (special(dtype), random(dtype, []), random(dtype, [2, 1, 3])):
        yield Case("constant", [], [x], {"value": x.tolist(), "type": name}, exact=True)


def reductions(dtype: torch.dtype) -> Cases:
    functions: dict[str, Function] = {"sum": torch.sum, "mean": floated(torch.mean), "reduce_max": torch.amax}
    shapes: list[tuple[Shape, list[int]]] = [
        ([1], [0]),
        ([5, 67], [-1]),
        ([3, 1, 7, 2], [2, 0]),
        ([4, 3], []),
        ([], []),
    ]
    for (op, function), (shape, axes), keep in itertools.product(functions.items(), shapes, [False, True]):
        attrs: dict[str, Any] = {"axes": axes} if axes else {}
        for x in samples(dtype, shape):
            yield Case(op, [x], [narrowed(function(x, dim=axes, keepdim=keep), dtype)], attrs | {"keepdims": keep})
    if dtype == torch.int32:
        x = torch.tensor([INT_MAX, INT_MAX, 5], dtype=dtype)
        yield Case("sum", [x], [x.sum()])


def products(dtype: torch.dtype) -> Cases:
    shapes: list[tuple[Shape, Shape]] = [
        ([1, 1], [1, 1]),
        ([5, 33], [33, 7]),
        ([9], [9]),
        ([9], [2, 9, 3]),
        ([2, 3, 9], [9]),
        ([2, 1, 3, 5], [4, 5, 2]),
    ]
    for first, second in shapes:
        for a, b in zip(samples(dtype, first), samples(dtype, second), strict=True):
            if dtype in (torch.int8, torch.uint8):
                yield Case("matmul", [a, b], [a.int() @ b.int()], exact=True)
            else:
                yield Case("matmul", [a, b], [a @ b] if dtype.is_floating_point else [])
            if dtype.is_floating_point:
                yield Case("matmul", [a, b], [a.float() @ b.float()], {"type": "f32"})


def moves(dtype: torch.dtype) -> Cases:
    for x in samples(dtype, [3, 7, 4]):
        y, indices = random(dtype, [3, 2, 4]), torch.tensor([[2, -1, 0], [-3, 1, 1]], dtype=torch.int32)
        yield Case("reshape", [x], [x.reshape(2, -1, 3)], {"shape": [2, -1, 3]})
        yield Case("transpose", [x], [x.permute(2, 1, 0)])
        yield Case("transpose", [x], [x.permute(1, 2, 0)], {"perm": [1, -1, 0]})
        for start, stop, step in [(0, 7, 1), (1, -1, 2), (-5, 100, 3), (-100, 1, 1), (2, 6, 50)]:
            yield Case("slice", [x], [x[:, start:stop:step]], {"axis": 1, "start": start, "stop": stop, "step": step})
        yield Case("split", [x], list(x.split([1, 4, 2], 1)), {"axis": 1, "sizes": [1, 4, 2]})
        yield Case("split", [x], list(x.chunk(2, -1)), {"axis": -1})
        yield Case("concat", [x, y, x], [torch.cat([x, y, x], -2)], {"axis": -2})
        yield Case("gather", [x, indices], [x[indices]])
        yield Case("gather", [x, indices], [x[:, indices]], {"axis": 1})
        yield Case("gather", [x, indices[0, 1]], [x[..., -1]], {"axis": -1})
        places = torch.randint(4, [3, 7, 2], dtype=torch.int32)
        yield Case("gather", [x, places], [x.gather(2, places.long())], {"axis": 2, "batch_axes": 2})
        rotated = [] if dtype == torch.bool else [torch.stack([-x[..., 1::2], x[..., 0::2]], -1).flatten(-2)]
        yield Case("rot_pairs", [x], rotated, exact=True)
        for scores, fill in itertools.product([x, x.mT], [-math.inf, 0.1]):
            masked = [scores.masked_fill(~causal(*scores.shape[-2:]), fill)] if dtype.is_floating_point else []
            yield Case("causal_mask", [scores], masked, {"fill": fill}, exact=True)


def causal(queries: int, keys: int) -> torch.Tensor:
    return torch.ones(queries, keys, dtype=torch.bool).tril(keys - queries)


def norms(dtype: torch.dtype) -> Cases:
    if not dtype.is_floating_point:
        yield from (Case(op, [random(dtype, [2, 3])], []) for op in ("softmax", "rms_norm", "layer_norm"))
        return
    for shape in ([1], [67], [3, 5, 9]):
        width = shape[-1:]
        gain, bias = random(dtype, width), random(dtype, width)
        for x in [*samples(dtype, shape), torch.full(shape, 256, dtype=dtype), torch.zeros(shape, dtype=dtype)]:
            for axis in range(-1, len(shape) - 1):
                yield Case("softmax", [x], [x.softmax(axis)], {"axis": axis})
            yield Case("rms_norm", [x], [functional.rms_norm(x, width, eps=1e-5)])
            yield Case("rms_norm", [x, gain], [functional.rms_norm(x, width, gain, eps=0.25)], {"eps": 0.25})
            yield Case("layer_norm", [x], [functional.layer_norm(x, width)])
            yield Case("layer_norm", [x, gain], [functional.layer_norm(x, width, gain)])
            yield Case(
                "layer_norm", [x, gain, bias], [functional.layer_norm(x, width, gain, bias, 0.25)], {"eps": 0.25}
            )


def attention(dtype: torch.dtype) -> Cases:
    shapes: list[tuple[Shape, Shape, Shape]] = [
        ([1, 1], [1, 1], [1, 1]),
        ([2, 3, 5, 7], [2, 3, 5, 7], [2, 3, 5, 7]),
        ([2, 6, 3, 4], [1, 2, 9, 4], [1, 2, 9, 5]),
        ([2, 7, 4], [3, 4], [3, 2]),
    ]
    for (q_shape, k_shape, v_shape), is_causal in itertools.product(shapes, [False, True]):
        q, k, v = random(dtype, q_shape), random(dtype, k_shape), random(dtype, v_shape)
        if not dtype.is_floating_point:
            yield Case("flash_attn", [q, k, v], [])
            continue
        mask = causal(q_shape[-2], k_shape[-2]) if is_causal else None
        # PyTorch adds its mask, so a NaN score or value that is masked reaches its result and not Weft's.
        operands = [[q, k, value] for value in ([v] if is_causal else samples(dtype, v_shape))]
        if not is_causal and k_shape[-2] > 1:
            operands += [[q, key, v] for key in samples(dtype, k_shape)]
        for inputs, scale in itertools.product(operands, [None, 0.3]):
            with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
                result = functional.scaled_dot_product_attention(
                    *inputs, attn_mask=mask, scale=scale, enable_gqa=len(k_shape) > 2
                )
            yield Case("flash_attn", inputs, [result], {"causal": is_causal} | ({"scale": scale} if scale else {}))


def caches(dtype: torch.dtype) -> Cases:
    for start, count in [(0, 1), (2, 3), (5, 2)]:
        position = torch.tensor(start, dtype=torch.int32)
        state, rows = random(dtype, [2, 7, 4]), random(dtype, [2, count, 4])
        written = state.slice_scatter(rows, dim=1, start=start, end=start + count)
        yield Case("write_rows", [state, rows, position], [written], exact=True)
        if dtype.is_floating_point:
            used = state[:, : start + count]
            with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
                result = functional.scaled_dot_product_attention(rows, used, used, causal(count, start + count))
            yield Case("flash_attn", [rows, state, state, position], [result], {"causal": True})


def padding(dtype: torch.dtype) -> Cases:
    for x, pad in itertools.product(samples(dtype, [2, 5, 7]), [[1, 2], [0, 3, 2, 0], [-2, 1, 3, -4, 1, 1]]):
        before, after = pad[-2::-2], pad[::-2]
        expected = [functional.pad(x, pad, value=1)]
        for attrs in ({"before": before, "after": after}, {"pad": pad, "mode": "constant"}, {"pads": before + after}):
            yield Case("pad", [x], expected, {**attrs, "value": 1}, exact=True)
        edges = functional.pad(x.double()[None], pad + [0] * (6 - len(pad)), mode="replicate")[0].to(dtype)
        yield Case("pad", [x], [edges], {"pad": pad, "mode": "edge"}, exact=dtype != torch.int64)
        yield Case("pad", [x], [functional.pad(x, [0, 0, 0, 0, 2, 0])], {"before": 2, "axis": 0}, exact=True)
    x = random(dtype, [3])
    fraction = [functional.pad(x, [0, 1], value=0.1)] if x.is_floating_point() else []
    yield Case("pad", [x], fraction, {"after": 1, "value": 0.1})
    for refused in ({"pad": [1, 1], "mode": "reflect"}, {"pad": [1]}, {"before": [1, 1]}, {"after": -4}):
        yield Case("pad", [x], [], dict(refused))


def pooling(dtype: torch.dtype) -> Cases:
    pools: list[Function] = [functional.max_pool1d, functional.max_pool2d, functional.max_pool3d]
    settings: list[tuple[list[int], dict[str, Any]]] = [
        ([2], {}),
        ([3], {"stride": 2, "padding": 1, "dilation": 2}),
        ([3, 2], {"stride": [2, 3], "padding": [1, 1]}),
        ([2, 3, 2], {"stride": 3, "padding": [1, 0, 1], "dilation": [1, 2, 1]}),
    ]
    for (kernel, attrs), ceil_mode in itertools.product(settings, [False, True]):
        for x in samples(dtype, [2, 3, *[8, 11, 5][: len(kernel)]]):
            # PyTorch pools few types, and these values are all exact in f64.
            y = pools[len(kernel) - 1](x.double(), kernel, **attrs, ceil_mode=ceil_mode).to(dtype)
            options = attrs | {"kernel_size": kernel, "ceil_mode": ceil_mode}
            yield Case("max_pool", [x], [y], options)
            axes = list(range(1, len(kernel) + 1))
            yield Case("max_pool", [x.movedim(1, -1)], [y.movedim(1, -1)], options | {"axes": axes})
    x = random(dtype, [1, 1, 6])
    y = functional.max_pool1d(functional.pad(x.double(), [0, 2], value=-math.inf), 3, 1).to(dtype)
    yield Case("max_pool", [x], [y], {"kernel_shape": [3], "pads": [0, 2]})
    for refused in ({"kernel": 7}, {"kernel": 0}, {"kernel": 2, "padding": 2}, {"kernel": [1, 1], "stride": [1] * 3}):
        yield Case("max_pool", [x], [], dict(refused))


def convolutions(dtype: torch.dtype) -> Cases:
    if not dtype.is_floating_point:
        yield Case("conv", [random(dtype, [1, 2, 5]), random(dtype, [3, 2, 2])], [])
        return
    functions: list[Function] = [functional.conv1d, functional.conv2d, functional.conv3d]
    settings: list[tuple[list[int], dict[str, Any]]] = [
        ([3], {}),
        ([3, 2], {"stride": [2, 3], "padding": [1, 4], "groups": 2}),
        ([2, 1, 2], {"dilation": [2, 1, 3], "padding": 1, "groups": 4}),
    ]
    for taps, attrs in settings:
        x, weight = (
            random(dtype, [2, 4, *[8, 7, 5][: len(taps)]]),
            random(dtype, [8, 4 // attrs.get("groups", 1), *taps]),
        )
        y = functions[len(taps) - 1](x.double(), weight.double(), **attrs).to(dtype)
        yield Case("conv", [x, weight], [y], attrs)
        yield Case(
            "conv", [x.movedim(1, -1), weight.movedim(1, -1)], [y.movedim(1, -1)], attrs | {"channels_last": True}
        )
    for refused in ({"groups": 2}, {"groups": 0}, {"stride": 0}, {"dilation": 5}):
        yield Case("conv", [random(dtype, [1, 2, 5]), random(dtype, [3, 2, 2])], [], dict(refused))


def positions(dtype: torch.dtype) -> Cases:
    ties = special(dtype)[torch.randint(2, 7, [9, 6])]
    for x, dim, keep in itertools.product([*samples(dtype, [5, 1, 67]), ties], [None, 0, 1, -1], [False, True]):
        ordered = x.int() if dtype == torch.bool else x
        yield Case("argmax", [x], [ordered.argmax(dim, keep)], {"dim": dim, "keepdim": keep})


def running_sums(dtype: torch.dtype) -> Cases:
    for x, dim in itertools.product(samples(dtype, [3, 1, 67]), [0, 1, -1]):
        y = x.double().cumsum(dim).to(dtype) if dtype.is_floating_point else x.cumsum(dim)
        yield Case("cumsum", [x], [y], {"dim": dim})
    if not dtype.is_floating_point:
        yield Case("cumsum", [special(dtype)], [special(dtype).cumsum(0)])
    yield Case("cumsum", [random(dtype, [2, 3])], [])


def other_arithmetic(dtype: torch.dtype) -> Cases:
    a, b = special(dtype)[:, None], special(dtype)
    for op in ("pow", "atan2"):
        wide = [x.double() if dtype.is_floating_point else x.float().double() for x in (a, b)]
        yield Case(op, [a, b], [getattr(torch, op)(*wide).to(dtype if dtype.is_floating_point else torch.float32)])
    for op in ("bitwise_and", "bitwise_or", "bitwise_xor"):
        yield Case(op, [a, b], [] if dtype.is_floating_point else [getattr(torch, op)(a, b)], exact=True)
    if dtype != torch.bool:
        counts = torch.arange(8).to(dtype).unsqueeze(-1).unsqueeze(-1)
        for op, shift in (("shift_left", torch.bitwise_left_shift), ("shift_right", torch.bitwise_right_shift)):
            yield Case(op, [a, counts], [] if dtype.is_floating_point else [shift(a, counts)], exact=True)
        divisors = b[(b != 0) & (b != -1)]
        yield Case("floor_divide", [a, divisors], [] if dtype.is_floating_point else [a // divisors], exact=True)
    x = random(dtype, [4, 1, 3])
    yield Case("prod", [x], [x.double().prod(2).to(dtype) if dtype.is_floating_point else x.prod(2)], {"axes": [2]})


def fills(dtype: torch.dtype) -> Cases:
    x = random(dtype, [3, 1])
    yield Case("expand", [x], [x.expand(2, 3, 5)], {"shape": [2, 3, 5]}, exact=True)
    yield Case("expand", [x], [], {"shape": [3]})
    is_integer = not dtype.is_floating_point and dtype != torch.bool
    numbers = [torch.arange(-4, 17, 3)] if is_integer else []
    yield Case("arange", [torch.tensor(3).to(dtype)], numbers, {"start": -4, "count": 7}, exact=True)


def other_scans(dtype: torch.dtype) -> Cases:
    is_float = dtype.is_floating_point
    for x, dim in itertools.product(samples(dtype, [3, 1, 9]), [0, 1, -1]):
        yield Case("cumprod", [x], [x.double().cumprod(dim).to(dtype) if is_float else x.cumprod(dim)], {"axis": dim})
        yield Case("cummax", [x], [x.cummax(dim).values], {"axis": dim})
        if is_float:
            yield Case("logcumsumexp", [x], [x.double().logcumsumexp(dim).to(dtype)], {"axis": dim})


def orders(dtype: torch.dtype) -> Cases:
    ties = special(dtype)[torch.randint(2, 7, [9, 6])]
    for x, dim, descending in itertools.product([*samples(dtype, [5, 67]), ties], [0, -1], [False, True]):
        order = x.argsort(dim=dim, descending=descending, stable=True)
        yield Case("argsort", [x], [order], {"axis": dim, "descending": descending})
        yield Case("argsort", [x], [order.narrow(dim, 0, 3)], {"axis": dim, "descending": descending, "count": 3})
    yield Case("argsort", [ties], [], {"axis": 0, "count": 10})


def scatters(dtype: torch.dtype) -> Cases:
    x, updates, places = random(dtype, [2, 5, 3]), random(dtype, [2, 6, 3]), torch.tensor([4, 0, -1, 4, 5, 2])
    kept = (places >= 0) & (places < 5)
    for combiner, reduce in [("sum", "sum"), ("prod", "prod"), ("max", "amax")]:
        wide = [each.double() if dtype.is_floating_point else each.long() for each in (x, updates[:, kept])]
        result = wide[0].scatter_reduce(1, places[kept][:, None].expand(2, 4, 3), wide[1], reduce).to(dtype)
        yield Case(
            "scatter", [x, places, updates], [] if dtype == torch.bool else [result], {"axis": 1, "combiner": combiner}
        )
    yield Case("gather", [x, places], [x[:, places.clamp(0, 4)]], {"axis": 1, "clip": True})


def bits(dtype: torch.dtype) -> Cases:
    x = special(dtype)
    yield Case("bitcast", [x], [x.view(torch.int32)] if dtype.itemsize == 4 else [], {"type": "i32"}, exact=True)


def biases(dtype: torch.dtype) -> Cases:
    q, k, v = random(dtype, [2, 6, 3, 4]), random(dtype, [2, 2, 9, 4]), random(dtype, [2, 2, 9, 5])
    for shape in [[3, 9], [2, 1, 1, 9], [6, 3, 9], [3, 8]] if dtype.is_floating_point else []:
        bias = random(dtype, shape).masked_fill(torch.rand(shape) < 0.3, -math.inf)
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
            results = (
                [functional.scaled_dot_product_attention(q, k, v, bias, enable_gqa=True)] if shape[-1] == 9 else []
            )
        yield Case("flash_attn", [q, k, v, bias], results, {"biased": True})


def all_cases() -> Cases:
    families = [pointwise, promotions, conversions, reductions, products, moves, norms, attention, caches]
    families += [padding, pooling, convolutions, positions, running_sums, other_arithmetic, fills]
    families += [other_scans, orders, scatters, bits, biases]
    for family, dtype in itertools.product(families, TYPES.values()):
        yield from family(dtype)
