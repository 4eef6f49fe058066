"""Cuts an ATen graph into parts for Weft, and the nodes between them that are left to PyTorch."""

import operator
from dataclasses import dataclass, field
from typing import Any

import sympy
import torch
import torch._higher_order_ops.effects
from torch.utils import _pytree

import weft.torch_backend.ops  # noqa: F401
from weft._native import Graph
from weft.torch_backend.lowering import NO_RULE, Lowered, lower
from weft.torch_backend.types import UnsupportedError, hint_of, inverse, stored_as
from weft.torch_backend.values import Input, Node, carriers

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


@dataclass
class Source:
    """Where a call finds a symbol's value: an integer input, or an axis of a tensor."""

    symbol: sympy.Symbol
    placeholder: torch.fx.Node
    axis: int | None
    hint: int


def symbol_sources(graph: torch.fx.Graph) -> dict[str, Source]:
    """Of the symbols that are never negative, as Weft's are not."""
    sources: dict[str, Source] = {}
    for node in graph.find_nodes(op="placeholder"):
        value = node.meta.get("val")
        for axis, size in enumerate(value.shape) if isinstance(value, torch.Tensor) else [(None, value)]:
            if not isinstance(size, torch.SymInt) or not size.node.expr.is_Symbol or size.node.hint is None:
                continue
            if axis is not None or size.node.shape_env.bound_sympy(size.node.expr).lower >= 0:
                sources.setdefault(size.node.expr.name, Source(size.node.expr, node, axis, hint_of(size)))
    return sources


@dataclass(eq=False)
class Part:
    """Nodes that become one Program."""

    device: torch.device
    members: list[Lowered] = field(default_factory=list)

    def inputs(self) -> list[torch.fx.Node]:
        own = {result for member in self.members for result in member.results}
        return list(dict.fromkeys(read for member in self.members for read in member.reads if read not in own))

    def graph(self, outputs: list[torch.fx.Node]) -> tuple[Graph, list[str]]:
        """Returns the graph, and the symbols whose empty tensors follow its inputs.

        Each input and output has its axes in the order of PyTorch's memory, so that neither needs a copy.
        """
        inputs: list[Input] = []
        nodes: list[Node] = []
        aliases = {}
        for source in self.inputs():
            (element, shape, order), name = stored_as(source.meta["val"]), f"in.{len(inputs)}"
            inputs.append((name, element, [shape[axis] for axis in order]))
            if order == sorted(order):
                aliases[source.name] = name
            else:
                nodes.append(permutation(name, source.name, inverse(order)))
        names = [f"out.{i}" for i in range(len(outputs))]
        for output, name in zip(outputs, names, strict=True):
            nodes.append(permutation(output.name, name, stored_as(output.meta["val"])[2]))
        nodes = linked(self.members, nodes, aliases)
        sizes = carriers(inputs, nodes)
        if not inputs and not sizes:  # A program gives the kind of array that it is given.
            sizes[""] = ("nothing", "u8", [0, 0])
        return Graph.make([*inputs, *sizes.values()], {}, nodes, names), list(sizes)


def linked(members: list[Lowered], others: list[Node], aliases: dict[str, str]) -> list[Node]:
    """All the nodes, each reading a value by its own name, so that nothing hides a pattern from the passes."""
    aliases = aliases | {alias: name for member in members for alias, name in member.aliases.items()}

    def own(name: str) -> str:
        while name in aliases:
            name = aliases[name]
        return name

    nodes = [*(node for member in members for node in member.nodes), *others]
    return [(op, list(map(own, reads)), result, attrs) for op, reads, result, attrs in nodes]


def permutation(source: str, result: str, order: list[int]) -> Node:
    return ("transpose", [source], result, {"perm": order})


def is_bookkeeping(node: torch.fx.Node) -> bool:
    """Whether a node that Weft does not take computes no tensor, so that it is no fallback."""
    value: Any = node.meta.get("val")
    is_check = (
        node.target is torch.ops.higher_order.with_effects
        and node.args[1] is torch.ops.aten._linalg_check_errors.default
    )
    return (
        is_check
        or node.op != "call_function"
        or node.target is operator.getitem
        or value is None
        or isinstance(value, (*SYMBOLIC, int))
    )


class Partition:
    def __init__(self, graph: torch.fx.Graph, refused: dict[torch.fx.Node, str]) -> None:
        """`refused` has nodes that must be left to PyTorch, with the reasons."""
        self.sources = symbol_sources(graph)
        self.part_of: dict[torch.fx.Node, Part] = {}
        self.fallbacks = dict(refused)
        # A node runs in the earliest round that its inputs allow. In each, PyTorch's nodes come before Weft's parts.
        self.round_of: dict[torch.fx.Node, int] = {}
        self.hints = {name: source.hint for name, source in self.sources.items()}
        parts: dict[tuple[int, torch.device], Part] = {}
        last_outside = 0
        for node in graph.nodes:
            if node in self.part_of or self.is_known_size(node):
                continue
            lowered = self._try(node)
            if lowered is None:
                # PyTorch's nodes keep their order, on which random numbers and other effects depend.
                after = [self._ready(source, None) for source in node.all_input_nodes]
                last_outside = max([*after, last_outside if node.op == "call_function" else 0])
                self.round_of[node] = last_outside
                continue
            round_ = max((self._ready(source, lowered.device) for source in lowered.reads), default=0)
            part = parts.setdefault((round_, lowered.device), Part(lowered.device))
            part.members.append(lowered)
            for each in (node, *lowered.results, *(() if node in lowered.results else node.users)):
                self.part_of[each], self.round_of[each] = part, round_

    def is_known_size(self, node: torch.fx.Node) -> bool:
        """Whether a node is a size that follows from the inputs' sizes."""
        value = node.meta.get("val")
        if node.op != "call_function" or not isinstance(value, torch.SymInt):
            return False
        is_query = getattr(node.target, "overloadpacket", None) in (torch.ops.aten.sym_size, torch.ops.aten.sym_numel)
        return is_query and all(symbol.name in self.sources for symbol in value.node.expr.free_symbols)

    def fix_arguments(self, graph: torch.fx.Graph) -> bool:
        """Fixes each integer argument, such as a stride, for which a node fell back. Returns whether there was one.

        PyTorch then compiles again for other values. The sizes of tensors stay symbolic.
        """

        def symbols(nodes: Any) -> set[sympy.Symbol]:
            values = _pytree.tree_leaves([node.meta.get("val") for node in nodes])
            sizes = (size for x in values for size in (x.shape if isinstance(x, torch.Tensor) else [x]))
            return {
                symbol for size in sizes if isinstance(size, torch.SymInt) for symbol in size.node.expr.free_symbols
            }

        inputs = graph.find_nodes(op="placeholder")
        failed = [node for node, reason in self.fallbacks.items() if not reason.startswith(NO_RULE)]
        wanted = symbols(each for node in failed for each in (node, *node.all_input_nodes))
        wanted -= symbols(node for node in inputs if isinstance(node.meta.get("val"), torch.Tensor))
        before, values = wanted & symbols(inputs), (node.meta.get("val") for node in inputs)
        fixed = [
            int(x) for x in values if isinstance(x, torch.SymInt) and x.node.expr in wanted and x.node.hint is not None
        ]
        return bool(fixed) and wanted & symbols(inputs) != before

    def _try(self, node: torch.fx.Node) -> Lowered | None:
        if node in self.fallbacks or is_bookkeeping(node):
            return None
        try:
            return lower(node, self.hints)
        except UnsupportedError as reason:
            self.fallbacks[node] = str(reason)
            return None

    def _ready(self, node: torch.fx.Node, device: torch.device | None) -> int:
        """The first round in which a part on this device, or else PyTorch, can read a node."""
        part = self.part_of.get(node)
        return self.round_of.get(node, 0) + (part is not None and part.device != device)
