"""Products, norms and attention."""

import math
from collections.abc import Sequence
from typing import Any

from weft.torch_backend.lowering import Call, lowers
from weft.torch_backend.types import Extent, UnsupportedError, extent_of, plain, product
from weft.torch_backend.values import Value


@lowers("aten.mm.default", "aten.bmm.default")
def matmul(call: Call, a: Value, b: Value) -> Value:
    return a.op("matmul", b) if a.is_float else (a.unsqueeze(-1) * b.unsqueeze(-3)).reduce("sum", [-2])


@lowers("aten._int_mm.default")
def integer_matmul(call: Call, a: Value, b: Value) -> Value:
    return a.op("matmul", b)


def _scaled(x: Value, scale: Value) -> Value:
    """A matrix times a scale for each of its blocks, which are 128 long wherever there are several for an axis."""
    scale = scale.wide()
    for axis, extent in enumerate(x.shape):
        count = scale.shape[axis]
        if count not in (1, extent):
            repeated = [*scale.shape[: axis + 1], 128, *scale.shape[axis + 1 :]]
            joined = [count * 128 if each == axis else scale.shape[each] for each in range(2)]
            scale = scale.unsqueeze(axis + 1).expand(repeated).reshape(joined).narrow(axis, 0, extent)
    return x.wide() * scale


@lowers("aten._scaled_mm.default")
def scaled_matmul(
    call: Call, a: Value, b: Value, a_scale: Value, b_scale: Value, bias: Value | None = None, *_: Any, **__: Any
) -> Value:
    if call.type in ("e4m3", "e5m2") or {a_scale.type, b_scale.type} != {"f32"}:
        raise UnsupportedError("its result or its scales have 8 bits")
    if a_scale.shape[1:] in ([], [1]) and (b_scale.rank < 2 or b_scale.shape[0] == 1):
        total = a.op("matmul", b) * a_scale * b_scale
    else:
        total = _scaled(a, a_scale).op("matmul", _scaled(b, b_scale))
    return total if bias is None else total + bias.wide()


@lowers("aten._weight_int8pack_mm.default")
def int8_weight_matmul(call: Call, x: Value, weight: Value, scales: Value) -> Value:
    return x.op("matmul", weight.to(x.type).permute([1, 0]), type=x.compute_type) * scales.wide()


@lowers("aten.addmm.default")
def addmm(call: Call, bias: Value, a: Value, b: Value, beta: Any = 1, alpha: Any = 1) -> Value:
    total = a.op("matmul", b, type=a.compute_type) if a.is_float else matmul(call, a, b)
    total = total if alpha == 1 else total * alpha
    return total if beta == 0 else total + (bias if beta == 1 else bias.wide() * beta)


@lowers("aten.addbmm.default")
def addbmm(call: Call, bias: Value, a: Value, b: Value, beta: Any = 1, alpha: Any = 1) -> Value:
    inner = product([a.shape[0], a.shape[2]])
    return addmm(call, bias, a.move(0, 1).reshape([a.shape[1], inner]), b.reshape([inner, b.shape[2]]), beta, alpha)


@lowers("aten.native_layer_norm")
def layer_norm(
    call: Call, x: Value, shape: Sequence[Extent], gain: Value | None, bias: Value | None, eps: float
) -> tuple[Value, Value, Value]:
    outer, length = x.shape[: x.rank - len(shape)], product(shape)
    rows = x.reshape([*outer, length])
    weights = [each.reshape([length]) for each in (gain, bias) if each is not None]
    if gain is None and bias is not None:
        weights.insert(0, call.builder.of(1, bias.type).expand([length]))
    mean = rows.wide().reduce("mean", [-1], keepdims=True)
    deviation = rows.wide() - mean
    scale = ((deviation * deviation).reduce("mean", [-1], keepdims=True) + eps).op("rsqrt")
    kept = [*outer, *([1] * len(shape))]
    if eps >= 0:
        normal = rows.op("layer_norm", *weights, eps=eps)
    else:
        normal = deviation * scale * (weights[0] if weights else 1) + (weights[1] if bias is not None else 0)
    return normal.reshape(x.shape), mean.reshape(kept), scale.reshape(kept)


def _bias(call: Call, mask: Value, keys: Extent, rank: int) -> Value:
    """A mask as floats to add, without the axes along which PyTorch only repeats it."""
    source = next(node for node in call.node.all_input_nodes[::-1] if node.name == mask.name)
    for axis, stride in enumerate(source.meta["val"].stride()):
        mask = mask.narrow(axis, 0, 1) if extent_of(stride) == 0 and mask.shape[axis] not in (0, 1) else mask
    mask = mask if mask.shape[-1] in (1, keys) else mask.narrow(mask.rank - 1, 0, keys)
    mask = mask.where(call.builder.of(0, "f32"), -math.inf) if mask.type == "bool" else mask
    return mask.reshape([*[1] * (rank - mask.rank), *mask.shape])


def _attention(
    call: Call, q: Value, k: Value, v: Value, mask: Value | None, dropout: float, is_causal: bool, scale: float | None
) -> tuple[Value, Value]:
    """Returns the result, and the logarithm of each row's sum."""
    builder, head_size = call.builder, q.shape[-1]
    if dropout != 0:
        raise UnsupportedError("it has dropout")
    if scale is None and isinstance(head_size, int) and head_size > 0:
        scale = 1 / math.sqrt(head_size)
    # The keys, the values and the mask are as long as each other, though PyTorch may have a symbol for each.
    v = v if v.shape[-2] == k.shape[-2] else v.narrow(v.rank - 2, 0, k.shape[-2])
    bias = [] if mask is None else [_bias(call, mask, k.shape[-2], q.rank)]
    keys, values = k, v
    if k.rank == 4 and k.shape[1] != q.shape[1]:
        group = plain(q.shape[1] // k.shape[1])
        keys, values = (
            x.unsqueeze(2).expand([*x.shape[:2], group, *x.shape[2:]]).reshape([x.shape[0], q.shape[1], *x.shape[2:]])
            for x in (k, v)
        )
    scores = q.op("matmul", keys.move(-1, -2), type=q.compute_type)
    scores *= scores.like(head_size).op("rsqrt") if scale is None else scale
    if is_causal:
        scores = (builder.arange(k.shape[-2]) <= builder.arange(q.shape[-2]).unsqueeze(1)).where(scores, -math.inf)
    scores = sum(bias, scores)
    # A query that sees no key gives zeros.
    greatest = scores.op("reduce_max", axes=[-1], keepdims=True, initial=-math.inf)
    is_blind = greatest.eq(-math.inf)
    shift = is_blind.where(0, greatest)
    weights = (scores - shift).op("exp")
    total = is_blind.where(1, weights.reduce("sum", [-1], keepdims=True))
    logarithm = (total.op("log") + shift).reshape(scores.shape[:-1])
    if scale is not None and (not is_causal or q.shape[-2] == k.shape[-2]):
        return q.op("flash_attn", k, v, *bias, causal=is_causal, scale=scale, biased=bool(bias)), logarithm
    return (weights / total).to(v.type).op("matmul", values), logarithm


@lowers("aten._scaled_dot_product_flash_attention_for_cpu")
def attention_on_cpu(
    call: Call,
    q: Value,
    k: Value,
    v: Value,
    dropout_p: float = 0,
    is_causal: bool = False,
    attn_mask: Value | None = None,
    scale: float | None = None,
) -> tuple[Value, Value]:
    return _attention(call, q, k, v, attn_mask, dropout_p, is_causal, scale)


@lowers("aten._scaled_dot_product_flash_attention.default")
def flash_attention(
    call: Call,
    q: Value,
    k: Value,
    v: Value,
    dropout_p: float = 0,
    is_causal: bool = False,
    return_debug_mask: bool = False,
    scale: float | None = None,
) -> list[Value]:
    if is_causal and q.shape[-2] != k.shape[-2]:
        raise UnsupportedError("a causal mask is not square")
    return call.first_alone(_attention(call, q, k, v, None, dropout_p, is_causal, scale)[0])


@lowers("aten._scaled_dot_product_efficient_attention", "aten._scaled_dot_product_cudnn_attention")
def biased_attention(
    call: Call,
    q: Value,
    k: Value,
    v: Value,
    attn_bias: Value | None,
    compute_log_sumexp: bool,
    dropout_p: float = 0,
    is_causal: bool = False,
    return_debug_mask: bool = False,
    scale: float | None = None,
) -> list[Value]:
    return call.first_alone(_attention(call, q, k, v, attn_bias, dropout_p, is_causal, scale)[0])
