"""Turns the arguments that the package's functions share into the library's options."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypedDict, TypeGuard

from weft import _generators, _native
from weft._error import refusal

FilePath: TypeAlias = str | os.PathLike[str]
Pipeline: TypeAlias = FilePath | type
"""A built-in's name, a generator's C++ file, or a generator class of Halide's Python."""
ScheduleChoice: TypeAlias = FilePath | _native.Schedule
"""A shipped schedule's name, a file, or a schedule in memory."""
Size: TypeAlias = str | Sequence[int]
"""As the command takes it: "640x480" or (640, 480)."""


class PipelineOptions(TypedDict, total=False):
    """Each has the meaning of the command's flag."""

    target: str
    arch: str
    type: Any
    params: Mapping[str, object]
    includes: Sequence[FilePath]
    fast_math: bool


class WorkloadOptions(PipelineOptions, total=False):
    """What a tool works on. `inputs` has arrays, numbers and files by name, and the other inputs are random."""

    inputs: Mapping[str, Any]
    size: Size | Mapping[str, Size]
    output_size: Size | Mapping[str, Size]
    interleaved: int
    seed: int


def text_of(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def check_names(options: Mapping[str, object], known: Sequence[str] | frozenset[str]) -> None:
    for name in options:
        if name not in known:
            raise refusal(f"there is no option called {name!r}", f"the options are {', '.join(sorted(known))}")


def schedule_of(choice: ScheduleChoice | None) -> str | _native.Schedule | None:
    # A path with no folder could be taken for a shipped name.
    return os.path.join(os.curdir, choice) if isinstance(choice, os.PathLike) else choice  # noqa: PTH118


def size_text(size: Size) -> str:
    return size if isinstance(size, str) else "x".join(map(str, size))


def is_graph_file(source: Pipeline) -> TypeGuard[FilePath]:
    return not isinstance(source, type) and Path(source).suffix.lower() == ".json"


def _sizes(given: Size | Mapping[str, Size] | None) -> dict[str, str]:
    named = given if isinstance(given, Mapping) else {} if given is None else {"": given}
    return {name: size_text(size) for name, size in named.items()}


def type_name(element: Any) -> str:
    """Takes Weft's names, and NumPy's and PyTorch's types."""
    return str(getattr(element, "__name__", element)).removeprefix("torch.")


def resolve(pipeline: Pipeline, given: WorkloadOptions) -> tuple[str, _native.WorkloadOptions]:
    """The library's name for a pipeline, and its options."""
    params = dict(given.get("params", {}))
    if isinstance(pipeline, type):
        name, params = _generators.register(pipeline, params)
    else:
        name = os.path.join(os.curdir, pipeline) if isinstance(pipeline, os.PathLike) else pipeline  # noqa: PTH118
    options = _native.WorkloadOptions()
    options.defines = {param: text_of(value) for param, value in params.items()}
    options.includes = [os.fspath(folder) for folder in given.get("includes", ())]
    options.interleaved = given.get("interleaved")
    options.fast_math = given.get("fast_math", False)
    options.seed = given.get("seed", 1)
    options.set_target(given.get("target", "cpu"), given.get("arch", ""))
    if "type" in given:
        options.set_type(type_name(given["type"]))
    inputs = given.get("inputs", {})
    files = {key: os.fspath(value) for key, value in inputs.items() if isinstance(value, str | os.PathLike)}
    options.input_files = [f"{key}={path}" for key, path in files.items()]
    options.set_inputs({key: value for key, value in inputs.items() if key not in files})
    for key, size in _sizes(given.get("size")).items():
        options.set_size(key, size)
    for key, size in _sizes(given.get("output_size")).items():
        options.add_output_size(key, size)
    return name, options
