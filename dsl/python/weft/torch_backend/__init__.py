"""The back end "weft" of torch.compile."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch.nn.functional import scaled_dot_product_attention

from weft._options import check_names
from weft.torch_backend.decompositions import decompositions
from weft.torch_backend.module import Settings, compile_module


def _attention(query: Any, key: Any, value: Any, attn_mask: Any = None, *rest: Any, **named: Any) -> torch.Tensor:
    """On a GPU, PyTorch writes an attention out in f32 unless the rows of its mask are contiguous."""
    if attn_mask is not None and attn_mask.is_cuda and attn_mask.stride(-1) != 1:
        attn_mask = attn_mask.contiguous()
    return scaled_dot_product_attention(query, key, value, attn_mask, *rest, **named)


def backend(
    module: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    """The options are the fields of `Settings`, and the modes are "default" and "reduce-overhead"."""
    check_names({mode or "default": None}, ["default", "reduce-overhead"])
    check_names(options or {}, [field.name for field in dataclasses.fields(Settings)])
    settings = Settings(**{"cuda_graphs": mode == "reduce-overhead", **(options or {})})

    for node in module.graph.find_nodes(op="call_function", target=scaled_dot_product_attention):
        node.target = _attention
    module.recompile()

    def compiler(aten: torch.fx.GraphModule, _: Sequence[Any], role: str) -> Any:
        return make_boxed_func(compile_module(aten, settings, role))

    compiled: Callable[..., Any] = aot_autograd(
        fw_compiler=functools.partial(compiler, role="forward"),
        bw_compiler=functools.partial(compiler, role="backward"),
        inference_compiler=functools.partial(compiler, role="inference"),
        decompositions=decompositions(),
    )(module, example_inputs)
    return compiled
