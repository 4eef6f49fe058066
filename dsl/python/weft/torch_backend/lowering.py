"""Turns one ATen node into Weft's nodes, by the table that the modules in `ops` fill."""

import contextlib
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch.fx.node import map_arg
from torch.utils import _pytree

from weft._error import Error
from weft.torch_backend.types import DERIVED, Extent, UnsupportedError, computed_in, extent_of, stored_as, weft_type
from weft.torch_backend.values import Builder, Complex, Node, Value, symbols_in

Rule = TypeVar("Rule", bound=Callable[..., Any])
RULES: dict[str, Callable[..., Any]] = {}
COMPLEX_RULES: dict[str, Callable[..., Any]] = {}
NO_RULE = "Weft has no such op"
UNKNOWN_SIZE = "a size depends on data, or may be negative"


def lowers(*ops: str, table: dict[str, Callable[..., Any]] = RULES) -> Callable[[Rule], Rule]:
    """Registers a rule for ops such as "aten.add", or for single overloads such as "aten.max.dim".

    It takes a Call and the op's arguments. Its results are cast to the types that PyTorch expects.
    """

    def register(rule: Rule) -> Rule:
        table.update(dict.fromkeys(ops, rule))
        return rule

    return register


def lowers_complex(*ops: str) -> Callable[[Rule], Rule]:
    """The same for nodes that have a complex operand or result, each of which is a Complex."""
    return lowers(*ops, table=COMPLEX_RULES)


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
    """Nodes read a tensor of PyTorch's by the name of its FX node. `aliases` says which value each result is."""

    nodes: list[Node]
    aliases: dict[str, str]
    reads: list[torch.fx.Node]
    results: list[torch.fx.Node]
    device: torch.device


def _describe(builder: Builder, node: torch.fx.Node) -> Value:
    return Value(builder, node.name, *stored_as(node.meta["val"])[:2])


def _is_complex(value: Any) -> bool:
    return isinstance(value, complex) or (isinstance(value, torch.Tensor) and value.is_complex())


def _knows(hints: dict[str, int], extents: Any) -> bool:
    """Whether a call can supply these sizes. It adds the hints of those that are derived."""
    for name in symbols_in(extents) - hints.keys():
        if name not in DERIVED or any(symbol.name not in hints for symbol in DERIVED[name].free_symbols):
            return False
        hints[name] = int(DERIVED[name].subs({symbol: hints[symbol.name] for symbol in DERIVED[name].free_symbols}))
    return True


def _numbers_of(node: torch.fx.Node) -> set[torch.fx.Node]:
    """The arguments that the op only computes with, and that may therefore come as tensors of one element."""
    schema = node.target._schema.arguments
    given = dict(zip((each.name for each in schema), node.args, strict=False)) | node.kwargs
    kinds = {each.name: str(each.type) in ("number", "Optional[number]", "Tensor") for each in schema}
    sizes = _pytree.tree_leaves([value for name, value in given.items() if not kinds[name]])
    return {value for value in given.values() if isinstance(value, torch.fx.Node) and value not in sizes}


def _results_of(node: torch.fx.Node, values: Any) -> list[tuple[torch.fx.Node, Value | Complex | None]]:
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


def _rule_of(node: torch.fx.Node) -> Callable[..., Any]:
    op, results = node.target, _pytree.tree_leaves(node.meta.get("val"))
    operands = _pytree.tree_leaves(map_arg((node.args, node.kwargs), lambda source: source.meta.get("val")))
    table = COMPLEX_RULES if any(map(_is_complex, (*operands, *results))) else RULES
    is_functional = isinstance(op, torch._ops.OpOverload) and not op._schema.is_mutable
    rule = table.get(str(op), table.get(str(op.overloadpacket))) if is_functional else None
    if rule is None or not any(isinstance(x, torch.Tensor) for x in results):
        raise UnsupportedError(NO_RULE if table is RULES else f"{NO_RULE} for complex numbers")
    return rule


def _lower(node: torch.fx.Node, hints: dict[str, int]) -> Lowered:
    rule = _rule_of(node)
    result = next(each for each in _pytree.tree_leaves(node.meta["val"]) if each is not None)
    builder = Builder(node.name, hints, result.is_cuda)
    tensors = [source for source in node.all_input_nodes if isinstance(source.meta.get("val"), torch.Tensor)]
    device = _device_of([source.meta["val"] for source in tensors], result)
    leaves = _pytree.tree_leaves([each.meta["val"] for each in (node, *tensors)])
    if not _knows(hints, [stored_as(each)[1] for each in leaves if isinstance(each, torch.Tensor)]):
        raise UnsupportedError(UNKNOWN_SIZE)

    def argument(source: torch.fx.Node) -> Any:
        value = source.meta.get("val")
        if isinstance(value, torch.Tensor):
            return Complex.of_pairs(_describe(builder, source)) if value.is_complex() else _describe(builder, source)
        if isinstance(value, int | torch.SymInt):
            with contextlib.suppress(UnsupportedError, Error):
                if _knows(hints, [extent_of(value)]):
                    return extent_of(value)
        if isinstance(value, torch.SymInt | torch.SymFloat) and source in _numbers_of(node):
            return _describe(builder, source)
        raise UnsupportedError(UNKNOWN_SIZE)

    args, kwargs = map_arg((node.args, node.kwargs), argument)
    results = _results_of(node, rule(Call(builder, node), *args, **kwargs))
    aliases = {}
    for each, given in results:
        expected, value = _describe(builder, each), given.pairs() if isinstance(given, Complex) else given
        if value is None or value.shape != expected.shape:
            raise UnsupportedError("Weft cannot give one of its results in PyTorch's shape")
        aliases[each.name] = value.to(expected.type).name
    if not _knows(hints, [value for each in builder.nodes for value in each[3].values()]):
        raise UnsupportedError(UNKNOWN_SIZE)
    used = {name for each in builder.nodes for name in each[1]} | set(aliases.values())
    reads = [source for source in node.all_input_nodes if source.name in used]
    return Lowered(builder.nodes, aliases, reads, [each for each, _ in results], device)


def lower(node: torch.fx.Node, hints: dict[str, int]) -> Lowered:
    """`hints` has the symbols that a call can supply, with their present values. Throws UnsupportedError."""
    try:
        return _lower(node, hints)
    except Error as error:
        raise UnsupportedError(error.cause) from None
