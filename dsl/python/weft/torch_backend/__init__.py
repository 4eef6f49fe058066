"""The back end "weft" of torch.compile."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func

from weft._options import check_names
from weft.torch_backend.decompositions import decompositions
from weft.torch_backend.module import Settings, compile_module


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

    def compiler(aten: torch.fx.GraphModule, _: Sequence[Any], role: str) -> Any:
        return make_boxed_func(compile_module(aten, settings, role))

    compiled: Callable[..., Any] = aot_autograd(
        fw_compiler=functools.partial(compiler, role="forward"),
        bw_compiler=functools.partial(compiler, role="backward"),
        inference_compiler=functools.partial(compiler, role="inference"),
        decompositions=decompositions(),
    )(module, example_inputs)
    return compiled
