"""Makes an ATen graph into one that calls Weft's programs."""

import logging
import math
import operator
import os
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from weft import _native
from weft._error import Error, refusal
from weft._executors import share_by
from weft.torch_backend.partition import Part, Partition
from weft.torch_backend.replay import Replay
from weft.torch_backend.types import DERIVED, TORCH_TYPES, inverse, memory_order, stored_as

_reported: set[tuple[str, str]] = set()


@dataclass(frozen=True)
class Settings:
    fallback: bool = True
    """Whether a node may be left to PyTorch."""
    schedules: str | os.PathLike[str] = ""
    """A folder in which each kernel's schedule file is read, or written if it is missing."""
    fast_math: bool = False
    cuda_graphs: bool = False
    tune: float = 0
    """The seconds for which each program's kernels are tuned, unless `schedules` has their results."""
    executor: Executor | None = None
    """Shares that tuning out."""

    def __post_init__(self) -> None:
        if not 0 <= self.tune < math.inf:
            raise refusal(f'"tune" is {self.tune}, which is not a length of time', "give it in seconds")
        if self.tune and not self.schedules:
            raise refusal('"tune" needs a folder for its results', 'add "schedules": FOLDER')
        if self.executor is not None and not self.tune:
            raise refusal('"executor" is for tuning', 'add "tune": SECONDS')


class PartRefusedError(Exception):
    """Weft took each node of a part, but cannot compile them."""

    def __init__(self, part: Part, error: Error) -> None:
        self.part, self.error = part, error


def is_view(node: torch.fx.Node) -> bool:
    op = node.all_input_nodes[0].target if node.target is operator.getitem else node.target
    return isinstance(op, torch._ops.OpOverload) and op.is_view


class Rewriter:
    """Writes the new graph. PyTorch makes the views that its own nodes read, and so has its aliases and strides."""

    def __init__(self, old: torch.fx.Graph, partition: Partition, settings: Settings) -> None:
        self.graph = torch.fx.Graph()
        self._partition = partition
        self._settings = settings
        self._new: dict[torch.fx.Node, torch.fx.Node] = {}
        self._symbols: dict[str, torch.fx.Node] = {}
        part_of, round_of = partition.part_of, partition.round_of
        self._outputs: dict[Part, dict[torch.fx.Node, None]] = {part: {} for part in part_of.values()}
        outside = [node for node in old.nodes if node not in part_of and not partition.is_known_size(node)]
        for node in [
            *(x for each in outside for x in each.all_input_nodes),
            *(x for p in self._outputs for x in p.inputs()),
        ]:
            self._want(node)

        steps: list[tuple[int, int, torch.fx.Node | Part]] = [(round_of[node], 0, node) for node in outside[:-1]]
        steps += [(round_of[next(iter(outputs))], 1, part) for part, outputs in self._outputs.items() if outputs]
        for *_, step in sorted(steps, key=lambda step: step[:2]):
            self._call(step) if isinstance(step, Part) else self._copy(step)
        self._copy(outside[-1])

    def _want(self, node: torch.fx.Node) -> None:
        if node not in self._partition.part_of:
            return
        if is_view(node):
            self._want(node.all_input_nodes[0])
        else:
            self._outputs[self._partition.part_of[node]][node] = None

    def _copy(self, node: torch.fx.Node) -> torch.fx.Node:
        if node not in self._new:
            is_size = self._partition.is_known_size(node)
            self._new[node] = (
                self._size(node.meta["val"].node.expr) if is_size else self.graph.node_copy(node, self._copy)
            )
        return self._new[node]

    def _symbol(self, name: str) -> Any:
        if name in DERIVED:
            return self._size(DERIVED[name])
        if name not in self._symbols:
            source = self._partition.sources[name]
            given = self._copy(source.placeholder)
            self._symbols[name] = given if source.axis is None else self.graph.call_method("size", (given, source.axis))
        return self._symbols[name]

    def _size(self, size: sympy.Expr) -> Any:
        tracer = torch.fx.proxy.GraphAppendingTracer(self.graph)
        values = {symbol: torch.fx.Proxy(self._symbol(symbol.name), tracer) for symbol in size.free_symbols}
        result = sympy_interp(PythonReferenceAnalysis, values, size)
        return result.node if isinstance(result, torch.fx.Proxy) else result

    def _permuted(self, tensor: torch.fx.Node, order: list[int]) -> torch.fx.Node:
        return tensor if order == sorted(order) else self.graph.call_method("permute", (tensor, order))

    def _argument(self, source: torch.fx.Node, device: torch.device) -> torch.fx.Node:
        value, given = source.meta["val"], self._copy(source)
        if not isinstance(value, torch.Tensor):
            options = {"dtype": TORCH_TYPES[stored_as(value)[0]], "device": device}
            return self.graph.call_function(torch.scalar_tensor, (given,), options)
        given = given if value.device == device else self.graph.call_method("to", (given, device))
        given = self._permuted(given, memory_order(value))
        if not value.is_complex():
            return given
        return self.graph.call_function(torch.view_as_real, (self.graph.call_method("resolve_conj", (given,)),))

    def _compile(self, graph: _native.Graph, device: torch.device) -> _native.GraphCallable:
        settings = self._settings
        program = _native.GraphCallable(
            graph, device.type, "", settings.fast_math, os.fspath(settings.schedules), True, self._partition.hints
        )
        program.compile_now()
        return program

    def _tune(self, graph: _native.Graph, device: torch.device) -> None:
        settings = self._settings
        text, *_ = _native.tune_graph(
            graph,
            target=device.type,
            fast_math=settings.fast_math,
            relaxed_math=True,
            estimates=self._partition.hints,
            schedules=settings.schedules,
            budget=settings.tune,
            share=share_by(settings.executor),
        )
        logging.getLogger("weft").info("%s", text)

    def _call(self, part: Part) -> None:
        outputs = list(self._outputs[part])
        settings, device = self._settings, part.device
        try:
            graph, symbols = part.graph(outputs)
            if device.type == "cuda":
                _native.use_gpu(device.index)
            program = self._compile(graph, device)
        except Error as error:
            raise PartRefusedError(part, error) from None
        if settings.tune:
            self._tune(graph, device)
            program = self._compile(graph, device)
        arguments = [self._argument(source, device) for source in part.inputs()]
        for size in (self._symbol(symbol) if symbol else 0 for symbol in symbols):
            arguments.append(self.graph.call_function(torch.empty, (size, 0), {"dtype": torch.uint8, "device": device}))

        def weft_program(*tensors: torch.Tensor) -> Any:
            return program(*tensors)

        call = self.graph.call_function(weft_program, tuple(arguments))
        for i, output in enumerate(outputs):
            result = call if len(outputs) == 1 else self.graph.call_function(operator.getitem, (call, i))
            if output.meta["val"].is_complex():
                result = self.graph.call_function(torch.view_as_complex, (result,))
            self._new[output] = self._permuted(result, inverse(memory_order(output.meta["val"])))


def _report(fallbacks: dict[torch.fx.Node, str], settings: Settings) -> None:
    reasons = list(dict.fromkeys((str(node.target), reason) for node, reason in fallbacks.items()))
    if reasons and not settings.fallback:
        listed = "".join(f"\n  {op}: {reason}" for op, reason in reasons)
        raise refusal(f"these ops would be left to PyTorch:{listed}", 'leave out "fallback": False', "bad_graph")
    for op, reason in reasons:
        if (op, reason) not in _reported:
            logging.getLogger("weft").warning("%s is left to PyTorch: %s", op, reason)
    _reported.update(reasons)


def compile_module(aten: torch.fx.GraphModule, settings: Settings, role: str) -> Callable[..., Any]:
    """The role is "inference", "forward" or "backward". A backward pass may be compiled too late to add guards."""
    refused: dict[torch.fx.Node, str] = {}
    with torch._subclasses.fake_tensor.unset_fake_temporarily():
        while True:
            partition = Partition(aten.graph, refused)
            if role != "backward" and partition.fix_arguments(aten.graph):
                continue
            _report(partition.fallbacks, settings)
            try:
                module = torch.fx.GraphModule(aten, Rewriter(aten.graph, partition, settings).graph)
                break
            except PartRefusedError as failure:
                # What is wrong with a user's file of a schedule is theirs to mend.
                if failure.error.code in ("bad_file", "cannot_write") or (settings.schedules and failure.error.place):
                    raise failure.error from None
                members = [node for node, part in partition.part_of.items() if part is failure.part]
                refused |= {node: failure.error.cause for node in members if node.target is not operator.getitem}
    run: Callable[..., Any] = module.forward
    results = aten.graph.output_node().all_input_nodes
    # A replay's results are copies, so none may be an input or a view.
    can_replay = (
        role == "inference"
        and not partition.fallbacks
        and all(part.device.type == "cuda" for part in partition.part_of.values())
        and all(node in partition.part_of and not is_view(node) for node in results)
    )
    return Replay(run) if settings.cuda_graphs and can_replay else run
