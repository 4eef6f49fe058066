"""Turns one ATen node into Weft's nodes, by the table that the modules in `ops` fill."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch.fx.node import map_arg
from torch.utils import _pytree

from weft._error import Error
from weft.torch_backend.types import Extent, UnsupportedError, computed_in, extent_of, weft_type
from weft.torch_backend.values import Builder, Node, Value, symbols_in

Rule = TypeVar("Rule", bound=Callable[..., Any])
RULES: dict[str, Callable[..., Any]] = {}


def lowers(*ops: str) -> Callable[[Rule], Rule]:
    """Registers a rule for ops such as "aten.add", or for single overloads such as "aten.max.dim".

    It takes a Call and the op's arguments. Its results are cast to the types that PyTorch expects.
    """

    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops, rule))
        return rule

    return register


@dataclass
class Call:
    """What a rule knows of its node, beside the arguments."""

    builder: Builder
    node: torch.fx.Node

    @property
    def result(self) -> torch.Tensor:
        """PyTorch's description of the result, or of the first of several."""
        return next(each for each in _pytree.tree_leaves(self.node.meta["val"]) if each is not None)

    @property
    def type(self) -> str:
        return weft_type(self.result.dtype)

    @property
    def compute_type(self) -> str:
        return computed_in(self.type)

    @property
    def shape(self) -> list[Extent]:
        return [extent_of(size) for size in self.result.shape]

    def uses(self, index: int) -> bool:
        """Whether anything reads this one of several results."""
        return any(user.target is not operator.getitem or user.args[1] == index for user in self.node.users)

    def first_alone(self, result: Value) -> list[Value]:
        """For an op whose other results are only for its backward pass."""
        if any(self.uses(i) for i in range(1, len(self.node.meta["val"]))):
            raise UnsupportedError("PyTorch's backward pass needs the state of its own kernel")
        return [result]


@dataclass
class Lowered:
    """Each result has the name of the FX node that stands for it."""

    nodes: list[Node]
    reads: list[torch.fx.Node]
    results: list[torch.fx.Node]
    device: torch.device


def _describe(builder: Builder, name: str, tensor: torch.Tensor) -> Value:
    if tensor.layout != torch.strided or tensor.is_nested:
        raise UnsupportedError("a tensor is not strided")
    return Value(builder, name, weft_type(tensor.dtype), [extent_of(size) for size in tensor.shape])


def _results_of(node: torch.fx.Node, values: Any) -> list[tuple[torch.fx.Node, Value | None]]:
    if isinstance(node.meta["val"], torch.Tensor):
        return [(node, values)]
    if any(user.target is not operator.getitem for user in node.users):
        raise UnsupportedError("its results are used as a list")
    return [(user, values[user.args[1]]) for user in node.users if user.meta.get("val") is not None]


def _device_of(tensors: list[torch.Tensor], result: torch.Tensor) -> torch.device:
    """A single number may come from the CPU, as PyTorch allows."""
    others = {x.device for x in tensors if x.dim() > 0 or x.device.type != "cpu"}
    if result.device.type not in ("cpu", "cuda") or others - {result.device}:
        raise UnsupportedError("it is not on one CPU or CUDA device")
    return result.device


def _lower(node: torch.fx.Node, hints: dict[str, int]) -> Lowered:
    op = node.target
    is_functional = isinstance(op, torch._ops.OpOverload) and not op._schema.is_mutable
    rule = RULES.get(str(op), RULES.get(str(op.overloadpacket))) if is_functional else None
    if rule is None or not any(isinstance(x, torch.Tensor) for x in _pytree.tree_leaves(node.meta.get("val"))):
        raise UnsupportedError("Weft has no such op")
    builder = Builder(node.name, hints)
    call = Call(builder, node)

    def argument(source: torch.fx.Node) -> Any:
        value = source.meta.get("val")
        if isinstance(value, torch.Tensor):
            return _describe(builder, source.name, value)
        if not isinstance(value, int | torch.SymInt):
            raise UnsupportedError("a number is known only at run time")
        return extent_of(value)

    reads = [source for source in node.all_input_nodes if isinstance(source.meta.get("val"), torch.Tensor)]
    device = _device_of([source.meta["val"] for source in reads], call.result)
    args, kwargs = map_arg((node.args, node.kwargs), argument)
    if any(isinstance(x, complex) for x in _pytree.tree_leaves((args, kwargs))):
        raise UnsupportedError("a number is complex")
    results = _results_of(node, rule(call, *args, **kwargs))
    for result, value in results:
        expected = _describe(builder, result.name, result.meta["val"])
        if value is None or value.shape != expected.shape:
            raise UnsupportedError("Weft cannot give one of its results in PyTorch's shape")
        builder.add("reshape", value.to(expected.type), name=result.name, shape=expected.shape)
    sizes = [
        extent_of(size) for each in (*reads, *(result for result, _ in results)) for size in each.meta["val"].shape
    ]
    if not symbols_in([*sizes, *(value for each in builder.nodes for value in each[3].values())]) <= hints.keys():
        raise UnsupportedError("a size depends on data, or may be negative")
    used = {name for each in builder.nodes for name in each[1]}
    return Lowered(builder.nodes, [source for source in reads if source.name in used], [r for r, _ in results], device)


def lower(node: torch.fx.Node, hints: dict[str, int]) -> Lowered:
    """`hints` has the symbols that a call can supply, with their present values. Throws UnsupportedError."""
    try:
        return _lower(node, hints)
    except Error as error:
        raise UnsupportedError(error.cause) from None
