"""The command's tools, with results that show their page in a notebook."""

import html
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from weft import _native
from weft._options import (
    Pipeline,
    ScheduleChoice,
    WorkloadOptions,
    check_names,
    resolve,
    schedule_of,
    text_of,
)


class Report:
    """A tool's result. It prints as the command's table."""

    def __init__(self, forms: tuple[str, str, str]) -> None:
        self._text = forms[0]
        self.data: Any = json.loads(forms[1])
        """What the command gives with --json."""
        self.html = forms[2]
        """The page that it writes with --html."""

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles out of the notebook.
        return f'<iframe sandbox srcdoc="{html.escape(self.html)}" style="width:100%;height:40em;border:0"></iframe>'


class Comparison(Report):
    def __init__(self, forms: tuple[str, str, str], fastest: str, agrees: bool) -> None:
        super().__init__(forms)
        self.fastest = fastest
        self.agrees = agrees
        """Whether every schedule gave the reference's answer."""


class Check(Report):
    def __init__(self, forms: tuple[str, str, str], passed: bool) -> None:
        super().__init__(forms)
        self.passed = passed


def load_workload(pipeline: Pipeline, options: WorkloadOptions) -> _native.Workload:
    check_names(options, WorkloadOptions.__optional_keys__)
    on_gpu = any(getattr(value, "is_cuda", False) for value in options.get("inputs", {}).values())
    return _native.Workload(*resolve(pipeline, {"target": "cuda" if on_gpu else "cpu", **options}))


def compare(
    pipeline: Pipeline,
    schedules: ScheduleChoice | Sequence[ScheduleChoice] = (),
    *,
    sweep: Mapping[str, Sequence[object]] | None = None,
    **options: Unpack[WorkloadOptions],
) -> Comparison:
    """Times and checks schedules, by default all that ship. `sweep` has the values to try for some parameters."""
    chosen = [schedules] if isinstance(schedules, str | os.PathLike | _native.Schedule) else schedules
    lists = {name: [text_of(value) for value in values] for name, values in (sweep or {}).items()}
    return Comparison(*load_workload(pipeline, options).compare([schedule_of(choice) for choice in chosen], lists))


def explain(
    pipeline: Pipeline, schedule: ScheduleChoice | None = None, *, show: str = "", **options: Unpack[WorkloadOptions]
) -> Report:
    """Counts a schedule's work and memory, and runs nothing. `show` adds a view of the code, such as "loops"."""
    return Report(load_workload(pipeline, options).explain(schedule_of(schedule), show))


def check(
    pipeline: Pipeline,
    schedule: ScheduleChoice | None = None,
    *,
    static: bool = False,
    seconds: int = 60,
    **options: Unpack[WorkloadOptions],
) -> Check:
    """Tests a schedule against the reference at awkward sizes. With `static` it only compiles."""
    return Check(*load_workload(pipeline, options).check(schedule_of(schedule), static, seconds))
