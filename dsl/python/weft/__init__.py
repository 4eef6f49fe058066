"""Runs Halide algorithms and tensor graphs under schedules that live in files of their own."""

from typing import Any

from weft._compile import Kernel, Program, compile
from weft._error import Error
from weft._native import Schedule, set_thread_count, thread_count
from weft._tools import Check, Comparison, Report, check, compare, explain
from weft._tuning import Tuning, tune

__all__ = [
    "Check",
    "Comparison",
    "Error",
    "Kernel",
    "Program",
    "Report",
    "Schedule",
    "Tuning",
    "check",
    "compare",
    "compile",
    "explain",
    "export",
    "set_thread_count",
    "thread_count",
    "tune",
]


def export(model: Any, example_inputs: Any, path: Any, *, dynamic_shapes: Any = None) -> None:
    """Writes a PyTorch module as a graph's file, with its weights beside it.

    `dynamic_shapes` is that of `torch.export.export`. An op that Weft lacks is an error.
    """
    from weft.torch_backend.export import write_graph  # PyTorch is optional, and slow to import.

    write_graph(model, example_inputs, path, dynamic_shapes)
