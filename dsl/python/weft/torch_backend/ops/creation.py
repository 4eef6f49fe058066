"""Ops that make a tensor from numbers, or copy one. The back end gives each result PyTorch's type and strides."""

from typing import Any

import torch

from weft.torch_backend.lowering import Call, lowers
from weft.torch_backend.types import UnsupportedError
from weft.torch_backend.values import Operand, Value


def refuse_pinned(options: dict[str, Any]) -> None:
    if options.get("pin_memory"):
        raise UnsupportedError("its result is in pinned memory")


def filled(call: Call, value: Operand) -> Value:
    if isinstance(value, float) and not call.result.is_floating_point() and call.type != "bool":
        value = int(value) if abs(value) < 2**63 else value
    return call.builder.of(value, call.type).expand(call.shape)


@lowers("aten.full", "aten.full_like", "aten.fill")
def full(call: Call, _: Any, value: Operand, **options: Any) -> Value:
    refuse_pinned(options)
    return filled(call, value)


@lowers("aten.scalar_tensor")
def scalar_tensor(call: Call, value: Operand, **options: Any) -> Value:
    return full(call, None, value, **options)


@lowers("aten.empty.memory_format", "aten.empty_permuted", "aten.empty_like", "aten.zeros", "aten.zeros_like")
def zeros(call: Call, *_: Any, **options: Any) -> Value:
    return full(call, None, 0, **options)


@lowers("aten.empty_strided")
def empty_strided(call: Call, *_: Any, **options: Any) -> Value:
    if not torch._prims_common.is_non_overlapping_and_dense_or_false(call.result):
        raise UnsupportedError("its strides leave gaps, or overlap")
    return zeros(call, **options)


@lowers("aten.arange.start_step")
def arange(call: Call, start: Operand, _: Any, step: Any = 1, **options: Any) -> Value:
    refuse_pinned(options)
    if not any(x.is_float if isinstance(x, Value) else isinstance(x, float) for x in (start, step)):
        return call.builder.arange(call.shape[0], 0, step) + start
    if not call.result.is_floating_point():
        raise UnsupportedError("integers have a start or a step that is a float")
    values: Value = call.builder.arange(call.shape[0]).to("f64") * step + start
    return values


@lowers("prims.iota")
def iota(call: Call, count: Any, start: Any, step: Any, **_: Any) -> Value:
    return call.builder.arange(count, start, step)


@lowers("aten.clone", "aten._to_copy", "aten.lift_fresh_copy", "prims.convert_element_type")
def convert(call: Call, x: Value, *_: Any, **options: Any) -> Value:
    refuse_pinned(options)
    # PyTorch takes a float to a narrow integer by way of a wide one, so it wraps.
    return x.to("i64") if x.is_float and call.type in ("u8", "i8", "u16", "i16") else x


@lowers("aten.copy")
def copy(call: Call, _: Value, source: Value, non_blocking: bool = False) -> Value:
    return (
        convert(call, source)
        .to(call.type)
        .reshape(source.shape[max(source.rank - len(call.shape), 0) :])
        .expand(call.shape)
    )
