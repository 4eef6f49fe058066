"""Tunes pipelines on the CPU, and times each result beside Adams2019's schedule and the best written by hand."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
ADAMS_TARGET = 1.2  # For the geometric mean, and for the small pipeline alone.
SHIPPED_TARGET = 1 / 1.1
NOISE = 0.03
APPS = ("unsharp", "harris", "hist", "local_laplacian")


@dataclass(frozen=True)
class Case:
    name: str
    pipeline: str
    size: str = ""  # The generator's estimates, if empty.
    budget: float = 120
    by_hand: Path | None = None  # In place of the best of the pipeline's own schedules.

    @property
    def is_built_in(self) -> bool:
        return not self.pipeline.endswith(".cpp")

    @property
    def arguments(self) -> list[str]:
        return [self.pipeline, *(["--size", self.size] if self.size else [])]


SHARPEN = ROOT / "apps/examples/sharpen"
SMALL = Case("sharpen", str(SHARPEN / "sharpen_generator.cpp"), "2048x2048x3", 30, SHARPEN / "sharpen.sched")
BUILT_IN = [
    Case("blur_2048", "blur", "2048x2048"),
    Case("blur_8192", "blur", "8192x8192"),
    Case("box_chain", "box_chain", "2048x2048"),
    Case("gemm", "gemm", "1024x1024x1024"),
]


class Bench:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program, self.folder = program, folder

    def weft(self, *arguments: str | Path, cache: str | None = None) -> subprocess.CompletedProcess[str]:
        environment = os.environ | ({"WEFT_CACHE_DIR": cache} if cache else {})
        return subprocess.run([self.program, *arguments], env=environment, capture_output=True, text=True, check=False)

    def compare(self, case: Case, *schedules: str) -> list[dict[str, Any]]:
        # Status 1 is a schedule outside the rounding bound, which is held only against the tuned one.
        result = self.weft("compare", *case.arguments, *schedules, "--json")
        if result.returncode > 1:
            raise RuntimeError(result.stderr)
        return list(json.loads(result.stdout)["results"])

    def peers(self, case: Case) -> list[str]:
        """Adams2019's file, and the best schedule by hand. A file that is in the folder is kept."""
        adams, best = self.folder / f"{case.name}.adams.sched", self.folder / f"{case.name}.hand"
        if not adams.exists():
            result = self.weft("export", *case.arguments, "--auto", "Adams2019", "-o", adams)
            if result.returncode != 0:
                raise RuntimeError(f"{result.stderr}put a schedule of Adams2019's in {adams}")
            # Its bounds may pass the edge of an input. With no tail named, the guarded variant takes over.
            if self.weft("explain", *case.arguments, "-s", adams).returncode != 0:
                adams.write_text(adams.read_text().replace(", ShiftInwards", ""))
        if case.by_hand:
            return [str(adams), str(case.by_hand)]
        if not best.exists():
            best.write_text(min(self.compare(case), key=lambda result: result["seconds"])["schedule"])
        return [str(adams), best.read_text()]

    def tune(self, case: Case) -> None:
        """Starts with an empty cache. A built-in pipeline's shipped schedules are withheld."""
        peers = self.peers(case)
        tuned, log = self.folder / f"{case.name}.sched", self.folder / f"{case.name}.jsonl"
        log.unlink(missing_ok=True)
        flags = ["--budget", str(case.budget), "--fast-math", *(["--no-shipped"] if case.is_built_in else [])]
        start = time.monotonic()
        with tempfile.TemporaryDirectory() as cache:
            result = self.weft("tune", *case.arguments, *flags, "-o", tuned, "--log", log, cache=cache)
        took = time.monotonic() - start
        if result.returncode != 0:
            raise RuntimeError(result.stderr)
        rounds = [self.compare(case, str(tuned), *peers) for _ in range(3)]
        if not all(results[0]["agrees"] for results in rounds):
            raise RuntimeError(f"{tuned} is outside the rounding bound")
        figures = {
            "took": took,
            "seconds": statistics.median(results[0]["seconds"] for results in rounds),
            "adams": statistics.median(results[1]["seconds"] / results[0]["seconds"] for results in rounds),
            "hand": statistics.median(results[2]["seconds"] / results[0]["seconds"] for results in rounds),
            "guarded": rounds[0][1]["guarded"],
        }
        (self.folder / f"{case.name}.json").write_text(json.dumps(figures))

    def report(self, cases: list[Case]) -> None:
        """Prints every case that has a result in the folder, from this run or an earlier one."""
        speeds = []
        for case in cases:
            if not (file := self.folder / f"{case.name}.json").exists():
                continue
            figures = json.loads(file.read_text())
            adams = verdict(figures["adams"], ADAMS_TARGET if case == SMALL else 1 - NOISE)
            hand = verdict(figures["hand"], SHIPPED_TARGET if case.is_built_in else None)
            note = "  (Adams2019's is guarded)" if figures["guarded"] else ""
            columns = f"{case.name:16} in {figures['took']:5.1f} s {figures['seconds'] * 1e3:8.2f} ms"
            print(f"{columns}  Adams2019 {adams}  by hand {hand}{note}")
            if case != SMALL:
                speeds.append(figures["adams"])
        if speeds:
            mean = verdict(statistics.geometric_mean(speeds), ADAMS_TARGET)
            print(f"beside Adams2019, in the geometric mean of {len(speeds)}: {mean}")


def verdict(speed: float, target: float | None) -> str:
    return f"{speed:5.2f}x" + (f" (target {target:.2f} {'met' if speed >= target else 'MISSED'})" if target else "")


def find_apps(folder: Path | None) -> list[Case]:
    if folder is None:
        return []
    files = {name: next(folder.rglob(f"{name}_generator.cpp"), None) for name in APPS}
    if missing := [name for name, file in files.items() if file is None]:
        sys.exit(f"{folder} has no {missing[0]}_generator.cpp")
    return [Case(name, str(file)) for name, file in files.items()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Example: %(prog)s build/tuned --filter blur")
    parser.add_argument("folder", type=Path, help="where to keep the schedules, the logs and the results")
    parser.add_argument("--apps", type=Path, help="the folder apps of a checkout of Halide")
    parser.add_argument("--filter", default="", help="a regular expression for the names of the cases to run")
    parser.add_argument("--peers-only", action="store_true", help="find the peers' schedules, and tune nothing")
    parser.add_argument("--weft", type=Path, default=ROOT / "build/bin/weft", help="the program")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    bench = Bench(options.weft, options.folder)
    cases = [*BUILT_IN, *find_apps(options.apps), SMALL]
    for case in cases:
        if not re.search(options.filter, case.name):
            continue
        if options.peers_only:
            bench.compare(case, *bench.peers(case))
        else:
            bench.tune(case)
    bench.report(cases)
    return 0


if __name__ == "__main__":
    sys.exit(main())
