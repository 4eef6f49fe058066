"""A kernel as an op of PyTorch's, which torch.compile and autograd can take."""

from collections.abc import Sequence
from typing import Any

import torch

from weft import _native
from weft._error import refusal
from weft.torch_backend.types import TORCH_TYPES, WEFT_TYPES


def _schema_type(element: str) -> str:
    dtype = TORCH_TYPES[element]
    return "bool" if dtype == torch.bool else "float" if dtype.is_floating_point else "int"


def _define(name: str, kernel: _native.PipelineCallable) -> tuple[Any, list[str], list[str]]:
    """Returns the op, and the names of its arguments and of its results."""
    scalars, outputs = kernel.other_arguments()
    inputs = kernel.inputs
    names = [*inputs, *(scalar for scalar, _ in scalars)]
    parameters = [f"Tensor {each}" for each in inputs] + [f"{_schema_type(of)}? {each}=None" for each, of in scalars]
    schema = f"({', '.join(parameters)}) -> ({', '.join(['Tensor'] * len(outputs))})"

    def by_name(given: Sequence[Any]) -> dict[str, Any]:
        return {each: value for each, value in zip(names, given, strict=False) if value is not None}

    def run(*given: Any) -> Any:
        return kernel(**by_name(given))

    def describe(*given: Any) -> Any:
        tensors = given[: len(inputs)]
        layouts = [(WEFT_TYPES[x.dtype], [*map(int, x.shape)], [*map(int, x.stride())]) for x in tensors]
        numbers = {each: value for each, value in by_name(given).items() if each not in inputs}
        device = tensors[0].device if tensors else torch.device("cpu")
        results = [
            torch.empty_strided(shape, strides, dtype=TORCH_TYPES[element], device=device)
            for element, shape, strides in kernel.outputs_for(layouts, numbers, device.type == "cuda")
        ]
        return results[0] if len(results) == 1 else tuple(results)

    op = torch.library.custom_op(name, run, mutates_args=(), schema=schema)
    op.register_fake(describe)
    return op, names, outputs


def register(name: str, kernel: _native.PipelineCallable, backward: _native.PipelineCallable | None) -> Any:
    if backward is None:
        return _define(name, kernel)[0]
    scalars, outputs = kernel.other_arguments()
    names = [*kernel.inputs, *(scalar for scalar, _ in scalars)]
    for known, wanted in (
        ([*kernel.inputs, *outputs, *(f"d_{output}" for output in outputs)], backward.inputs),
        ([f"d_{each}" for each in kernel.inputs], backward.other_arguments()[1]),
    ):
        for each in wanted:
            if each not in known:
                raise refusal(f"the backward kernel of {name} has a buffer called {each}", f"use {', '.join(known)}")
    op = _define(name, kernel)[0]
    gradient, needs, gives = _define(f"{name}_backward", backward)

    def remember(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        values = dict(zip([*names, *outputs], [*inputs, *(output if len(outputs) > 1 else [output])], strict=True))
        ctx.kept = [each for each in needs if isinstance(values.get(each), torch.Tensor)]
        ctx.save_for_backward(*(values[each] for each in ctx.kept))
        ctx.numbers = {each: values.get(each) for each in needs if each not in ctx.kept}

    def differentiate(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        values = ctx.numbers | dict(zip(ctx.kept, ctx.saved_tensors, strict=True))
        values |= {f"d_{output}": given for output, given in zip(outputs, gradients, strict=True)}
        results = gradient(*(values[each] for each in needs))
        found = dict(zip(gives, results if len(gives) > 1 else [results], strict=True))
        for each, is_needed in zip(names, ctx.needs_input_grad, strict=False):
            if is_needed and f"d_{each}" not in found:
                raise refusal(f"{name} has no gradient for {each}", f"give its backward kernel an output d_{each}")
        return tuple(found.get(f"d_{each}") for each in names)

    op.register_autograd(differentiate, setup_context=remember)
    return op
