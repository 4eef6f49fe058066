"""Tunes pipelines with their own schedules withheld, and times the results beside those and Halide's best."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
AUTOSCHEDULERS = {"cpu": "Adams2019", "cuda": "Anderson2021"}
# By the target and the budget: over the hand schedules in the mean and at least, and over the autoscheduler.
TARGETS: dict[tuple[str, float], tuple[float | None, float | None, float | None]] = {
    ("cpu", 10): (1.0, 0.8, None),
    ("cuda", 10): (1.0, 0.8, None),
    ("cpu", 60): (1.3, 0.95, 2.5),
    ("cuda", 60): (1.5, None, 2.0),
}
# The size on the CPU, and the size and the type on a GPU.
BUILT_IN = {
    "blur": ("2048x2048", "4096x4096", "f32"),
    "box_chain": ("2048x2048", "4096x4096", "f32"),
    "gaussian": ("1024x1024x3", "2048x2048x3", "f32"),
    "unsharp": ("1024x1024x3", "2048x2048x3", "f32"),
    "gemm": ("512x512x512", "1024x1024x1024", "f16"),
    "softmax": ("4096x512", "4096x4096", "f32"),
    "rms_norm": ("4096x512", "4096x4096", "bf16"),
    "attention": ("1x4x512x64", "1x8x1024x64", "f16"),
}
# An empty size stands for the generator's estimates.
APPS = {
    "bgu": "",
    "bilateral_grid": "",
    "conv_layer": "",
    "depthwise_separable_conv": "",
    "harris": "",
    "hist": "",
    "iir_blur": "",
    "interpolate": "",
    "lens_blur": "",
    "local_laplacian": "",
    "max_filter": "",
    "nl_means": "512x512x3",
    "stencil_chain": "",
    "unsharp": "",
}
# The search is not developed on these.
HELD_OUT = {"unsharp"} | {
    f"app_{name}" for name in ("bgu", "depthwise_separable_conv", "lens_blur", "max_filter", "nl_means")
}


@dataclass(frozen=True)
class Case:
    name: str
    pipeline: str
    size: str = ""
    by_hand: str = ""  # In place of the best of the pipeline's own schedules.
    type: str = ""


@dataclass(frozen=True)
class Bench:
    program: Path
    folder: Path
    target: str
    budget: float

    def weft(self, command: str, case: Case, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        words = [self.program, command, case.pipeline, "--target", self.target, *arguments]
        words += ["--size", case.size] if case.size else []
        words += ["--type", case.type] if case.type else []
        return subprocess.run(words, capture_output=True, text=True, check=False)

    def compare(self, case: Case, *schedules: str) -> list[dict[str, Any]]:
        # Status 1 is a schedule outside the rounding bound, which is held only against the tuned one.
        result = self.weft("compare", case, *schedules, "--json")
        if result.returncode > 1:
            raise RuntimeError(result.stderr)
        return list(json.loads(result.stdout)["results"])

    def by_hand(self, case: Case) -> str:
        if case.by_hand:
            return case.by_hand
        best = self.folder / f"{case.name}.hand"
        if not best.exists():
            results = [result for result in self.compare(case) if result["schedule"] != "auto"]
            best.write_text(min(results, key=lambda result: result["seconds"])["schedule"])
        return best.read_text()

    def autoscheduled(self, case: Case) -> list[str]:
        """The autoscheduler's file, or none if it fails. A file that is in the folder is kept."""
        file = self.folder / f"{case.name}.halide.sched"
        if not file.exists():
            self.weft("export", case, "--auto", AUTOSCHEDULERS[self.target], "-o", file)
            file.touch()
        return [str(file)] if file.read_text() and self.weft("explain", case, "-s", file).returncode == 0 else []

    def file(self, case: Case, suffix: str) -> Path:
        return self.folder / f"{case.name}.{self.budget:g}s{suffix}"

    def tune(self, case: Case, *, with_autoscheduler: bool) -> None:
        """A search compiles into an empty cache of its own. The generator's C++ is built before it."""
        peers = [self.by_hand(case), *(self.autoscheduled(case) if with_autoscheduler else [])]
        tuned, log = self.file(case, ".sched"), self.file(case, ".jsonl")
        log.unlink(missing_ok=True)
        flags = ["--budget", str(self.budget), "--fast-math", "--no-shipped", "--json"]
        self.weft("list", case)
        start = time.monotonic()
        result = self.weft("tune", case, *flags, "-o", tuned, "--log", log)
        took = time.monotonic() - start
        if result.returncode != 0:
            raise RuntimeError(result.stderr)
        ours, *theirs = self.compare(case, str(tuned), *peers)
        if not ours["agrees"]:
            raise RuntimeError(f"{tuned} is outside the rounding bound")
        trials = map(json.loads, log.read_text().splitlines()[1:])
        timed = [trial["at"] for trial in trials if trial["verdict"] == "timed"]
        speeds = [peer["seconds"] / ours["seconds"] for peer in theirs]
        figures = {"took": took, "timed": timed, "seconds": ours["seconds"], "speeds": speeds}
        self.file(case, ".json").write_text(json.dumps(figures))

    def report(self, title: str, cases: list[Case]) -> None:
        """Prints every case that has a result in the folder, from this run or an earlier one."""
        results = {c.name: json.loads(file.read_text()) for c in cases if (file := self.file(c, ".json")).exists()}
        if not results:
            return
        peer = AUTOSCHEDULERS[self.target]
        print(f"{title:28}   took  first timed        ms  by hand  {peer}")
        for name, figures in results.items():
            timed = f"{min(figures['timed'], default=0):6.1f} {len(figures['timed']):5}"
            speeds = "".join(f"{speed:8.2f}x" for speed in figures["speeds"])
            print(f"{name:28} {figures['took']:6.1f} {timed} {figures['seconds'] * 1e3:9.3f}{speeds}")
        mean, least, over_peer = TARGETS.get((self.target, self.budget), (None, None, None))
        hand, halide = ([speed for each in results.values() for speed in each["speeds"][i : i + 1]] for i in (0, 1))
        in_the_mean = verdict(statistics.geometric_mean(hand), mean)
        print(f"by hand: {in_the_mean} in the mean, {verdict(min(hand), least)} at least")
        if halide:
            print(f"{peer}: {verdict(statistics.geometric_mean(halide), over_peer)} in the mean of {len(halide)}")
        print()


def verdict(speed: float, target: float | None) -> str:
    return f"{speed:.2f}x" + (f" (target {target:.2f} {'met' if speed >= target else 'MISSED'})" if target else "")


def find_apps(folder: Path | None) -> list[Case]:
    if folder is None:
        return []
    files = {name: folder / name / f"{name}_generator.cpp" for name in APPS}
    if missing := [file for file in files.values() if not file.exists()]:
        sys.exit(f"there is no {missing[0]}")
    return [Case(f"app_{name}", str(file), APPS[name], "own") for name, file in files.items()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Example: %(prog)s build/tuned --filter blur")
    parser.add_argument("folder", type=Path, help="where to keep the schedules, the logs and the results")
    parser.add_argument("--target", choices=AUTOSCHEDULERS, default="cpu")
    parser.add_argument("--budget", type=float, default=60, help="the seconds for each")
    parser.add_argument("--apps", type=Path, help="the folder apps of a checkout of Halide")
    parser.add_argument(
        "--also",
        nargs=2,
        action="append",
        default=[],
        metavar=("PIPELINE", "SCHEDULE"),
        help="a further pipeline, and its schedule by hand",
    )
    parser.add_argument("--filter", default="", help="a regular expression for the names of the cases to run")
    parser.add_argument("--no-autoscheduler", action="store_true", help="leave Halide's autoscheduler out")
    parser.add_argument("--weft", type=Path, default=ROOT / "build/bin/weft", help="the program")
    options = parser.parse_args()
    bench = Bench(options.weft, options.folder / options.target, options.target, options.budget)
    bench.folder.mkdir(parents=True, exist_ok=True)
    cases = [
        Case(name, name, on_cpu) if options.target == "cpu" else Case(name, name, on_gpu, type=element)
        for name, (on_cpu, on_gpu, element) in BUILT_IN.items()
    ]
    cases += find_apps(options.apps)
    cases += [Case(Path(schedule).stem, pipeline, by_hand=schedule) for pipeline, schedule in options.also]
    status = 0
    for case in cases:
        try:
            if re.search(options.filter, case.name):
                bench.tune(case, with_autoscheduler=not options.no_autoscheduler)
        except RuntimeError as error:
            print(f"{case.name} FAILED: {error}", file=sys.stderr)
            status = 1
    bench.report("developed on", [case for case in cases if case.name not in HELD_OUT])
    bench.report("held out", [case for case in cases if case.name in HELD_OUT])
    return status


if __name__ == "__main__":
    sys.exit(main())
