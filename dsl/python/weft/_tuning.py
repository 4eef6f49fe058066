"""The search for schedules, of a pipeline or of a graph's kernels."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Any, Unpack, overload

from weft import _native
from weft._error import refusal
from weft._executors import share_by
from weft._options import (
    FilePath,
    Pipeline,
    ScheduleChoice,
    Size,
    WorkloadOptions,
    check_names,
    is_graph_file,
    schedule_of,
    size_text,
    type_name,
)
from weft._tools import Report, load_workload


class Tuning(Report):
    def __init__(self, forms: tuple[str, str, str], text: str, by_hardware: Mapping[str, str]) -> None:
        super().__init__(forms)
        self.text = text
        """The best schedule, as its file would hold it."""
        self.schedule = _native.Schedule(text, "tuned")
        self.by_hardware = by_hardware
        """The text for each kind of hardware that an executor's workers had."""


def _tune_graph(
    path: FilePath, schedules: FilePath | None, budget: float, executor: Executor | None, options: WorkloadOptions
) -> Report:
    if schedules is None:
        raise refusal("tuning a graph needs a folder for its schedules", "give it as schedules=")
    dims = {name: value for name, value in options.get("params", {}).items() if isinstance(value, int)}
    for name in options.get("params", {}).keys() - dims.keys():
        raise refusal(f"the symbol {name} is given no whole number", "a graph's params are the values of its symbols")
    forms = _native.tune_graph(
        _native.Graph.read(path),
        type=type_name(options["type"]) if "type" in options else None,
        dims=dims,
        target=options.get("target", "cpu"),
        arch=options.get("arch", ""),
        fast_math=options.get("fast_math", False),
        schedules=schedules,
        budget=budget,
        share=share_by(executor),
    )
    return Report(forms)


@overload
def tune(
    pipeline: FilePath,
    *,
    schedules: FilePath,
    budget: float = 60,
    executor: Executor | None = None,
    **options: Unpack[WorkloadOptions],
) -> Report: ...
@overload
def tune(
    pipeline: Pipeline,
    schedule: ScheduleChoice | None = None,
    *,
    budget: float = 60,
    shipped: bool = True,
    log: FilePath | None = None,
    pins: ScheduleChoice | None = None,
    sizes: Sequence[Size] = (),
    executor: Executor | None = None,
    **options: Unpack[WorkloadOptions],
) -> Tuning: ...
def tune(
    pipeline: Pipeline,
    schedule: ScheduleChoice | None = None,
    *,
    budget: float = 60,
    shipped: bool = True,
    log: FilePath | None = None,
    pins: ScheduleChoice | None = None,
    sizes: Sequence[Size] = (),
    schedules: FilePath | None = None,
    executor: Executor | None = None,
    **options: Unpack[WorkloadOptions],
) -> Report:
    """Searches for `budget` seconds.

    Given a `schedule`, it searches only that file's parameters. `pins` is a partial schedule to complete, and `sizes`
    asks for one schedule that suits them all. For a graph's `.json` file it writes the folder `schedules`.

    An `executor` shares the kernels or the sizes out among its workers, and the budget is then the sum over them all.
    """
    if is_graph_file(pipeline):
        for_pipelines: dict[str, Any] = {
            "schedule": schedule,
            "shipped": not shipped,
            "log": log,
            "pins": pins,
            "sizes": sizes,
        }
        given = {**options, **{name: value for name, value in for_pipelines.items() if value}}
        check_names(given, ["schedules", "budget", "executor", "target", "arch", "type", "params", "fast_math"])
        return _tune_graph(pipeline, schedules, budget, executor, options)
    if schedules is not None:
        raise refusal("schedules= is for a graph's .json file", "a pipeline's result has its schedule as text")
    if isinstance(sizes, str) or any(isinstance(size, int) for size in sizes) or (sizes and "size" in options):
        raise refusal("sizes= takes a list of sizes, in place of size=", 'write sizes=["640x480", "1920x1080"]')
    if sizes:
        options["size"] = sizes[0]
    fast_math = options.get("fast_math", False)
    workload = load_workload(pipeline, {**options, "fast_math": fast_math and schedule == "auto"})
    others = [size_text(size) for size in sizes[1:]]
    choices = schedule_of(schedule), schedule_of(pins)
    return Tuning(
        *_native.tune_pipeline(
            workload, *choices, others, budget, fast_math, shipped, os.fspath(log or ""), share_by(executor)
        )
    )
