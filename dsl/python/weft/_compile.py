"""Pipelines and graphs as functions of arrays."""

import os
from typing import Any, Unpack, cast

from weft import _native
from weft._options import (
    FilePath,
    Pipeline,
    PipelineOptions,
    ScheduleChoice,
    WorkloadOptions,
    check_names,
    is_graph_file,
    resolve,
    schedule_of,
)


class Kernel(_native.PipelineCallable):
    """A pipeline under a schedule.

    Call it with arrays and numbers, in order or by name. An output may be given by name too, and is then filled. It
    compiles for each device and set of element types that it meets, and takes any size.
    """

    def as_custom_op(self, name: str, backward: "Kernel | None" = None) -> Any:
        """Registers it as the PyTorch op `name`, such as "mine::blur", and returns that op.

        `backward` takes, by name, `d_OUTPUT` for the outputs' gradients, and any of this kernel's arguments. It gives
        `d_INPUT` for each input that has a gradient.
        """
        from weft._custom_op import register  # PyTorch is optional, and slow to import.

        return register(name, self, backward)


class Program(_native.GraphCallable):
    """A tensor graph. Call it as a Kernel. It compiles for each set of types and shapes that it leaves open."""


def compile(
    source: Pipeline,
    schedule: ScheduleChoice | None = None,
    *,
    schedules: FilePath | None = None,
    **options: Unpack[PipelineOptions],
) -> Any:
    """Returns a Kernel for a pipeline, or a Program for a graph's `.json` file.

    The target is the arrays' device unless `target` is given. `schedules` is for a graph. A pipeline with both `target`
    and `type` is compiled at once.
    """
    target, arch = options.get("target"), options.get("arch", "")
    if is_graph_file(source):
        given = {**options, **({} if schedule is None else {"schedule": schedule})}
        check_names(given, ["target", "arch", "schedules", "fast_math"])
        fast_math = options.get("fast_math", False)
        return Program(_native.Graph.read(source), target, arch, fast_math, os.fspath(schedules or ""), False, {})
    check_names(
        {**options, **({"schedules": schedules} if schedules else {})}, ["schedule", *PipelineOptions.__optional_keys__]
    )
    stated = {name: value for name, value in options.items() if name != "arch" or target is not None}
    kernel = Kernel(*resolve(source, cast(WorkloadOptions, stated)), target, arch, schedule_of(schedule))
    if target is not None and "type" in options:
        kernel.compile_now()
    return kernel
