"""Runs clang-tidy on the build's C++ files in parallel, skipping those that have passed as they are now."""

import argparse
import hashlib
import json
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from enum import Enum
from functools import cache
from pathlib import Path

CLANG_TIDY = "clang-tidy-22"
ROOT = Path(__file__).resolve().parent.parent


class Verdict(Enum):
    UNCHANGED = "unchanged"
    CLEAN = "clean"
    FAULTY = "faulty"


@dataclass(frozen=True)
class Unit:
    source: Path
    directory: Path
    compiler: str
    flags: tuple[str, ...]


def checking_flags(arguments: list[str]) -> tuple[str, ...]:
    """Leaves out the input, the output, and what only GCC knows, such as its precompiled header."""
    flags: list[str] = []
    for argument in arguments:
        previous = flags[-1] if flags else ""
        if previous in ("-o", "-c") or (previous == "-include" and argument.endswith("cmake_pch.hxx")):
            flags.pop()
        elif argument not in ("-Winvalid-pch", "-fkeep-inline-functions"):
            flags.append(argument)
    return tuple(flags)


def read_units(build: Path) -> dict[Path, Unit]:
    """The checkout's own C++ files that the build compiles."""
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if source.suffix == ".cpp" and source.is_relative_to(ROOT) and not source.is_relative_to(build):
            compiler, *arguments = shlex.split(entry["command"])
            units[source] = Unit(source, Path(entry["directory"]), compiler, checking_flags(arguments))
    return units


def files_read(unit: Unit) -> list[Path] | None:
    """The source and every header that it includes, or None if the preprocessor fails."""
    command = [unit.compiler, *unit.flags, "-M", "-MT", "unit", str(unit.source)]
    rule = subprocess.run(command, cwd=unit.directory, capture_output=True, text=True, check=False)
    if rule.returncode != 0:
        return None
    words = re.findall(r"(?:\\.|[^\s\\])+", rule.stdout.removeprefix("unit:"))
    return [unit.directory / re.sub(r"\\(.)", r"\1", word).replace("$$", "$") for word in words]


@cache
def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@cache
def tool_version() -> str:
    return subprocess.run([CLANG_TIDY, "--version"], capture_output=True, text=True, check=True).stdout


def fingerprint(unit: Unit) -> str | None:
    """Covers all that the verdict depends on but the checkout's place, so that clones share their results."""
    files = files_read(unit)
    if files is None:
        return None
    settings = [folder / ".clang-tidy" for folder in unit.source.parents if (folder / ".clang-tidy").exists()]
    parts = [tool_version(), *unit.flags, *(f"{file} {digest(file)}" for file in [ROOT / __file__, *settings, *files])]
    return hashlib.sha256("\n".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def check(unit: Unit, passes: Path) -> tuple[Verdict, str]:
    """Returns the verdict and what clang-tidy found. A pass is recorded as an empty file in `passes`."""
    key = fingerprint(unit)
    if key and (passes / key).exists():
        return Verdict.UNCHANGED, ""
    command = [CLANG_TIDY, "--quiet", str(unit.source), "--", *unit.flags]
    result = subprocess.run(command, cwd=unit.directory, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        return Verdict.FAULTY, result.stdout or result.stderr
    if key:
        (passes / key).touch()
    return Verdict.CLEAN, ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the folder with compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True, help="the folder that records passes")
    parser.add_argument("--jobs", type=int, default=1, help="how many files to check at once")
    parser.add_argument("files", type=Path, nargs="*", help="by default all that the build compiles")
    options = parser.parse_args()

    units = read_units(options.build.resolve())
    sources = [file.resolve() for file in options.files] or list(units)
    if unknown := [str(source) for source in sources if source not in units]:
        parser.error(f"{options.build} does not compile {', '.join(unknown)}")
    options.cache.mkdir(parents=True, exist_ok=True)

    verdicts = []
    with ThreadPoolExecutor(options.jobs) as pool:
        checks = {pool.submit(check, units[source], options.cache): source for source in sources}
        for done in as_completed(checks):
            verdict, findings = done.result()
            verdicts.append(verdict)
            if verdict != Verdict.UNCHANGED:
                print(f"{checks[done].relative_to(ROOT)}: {verdict.value}\n{findings}", end="", flush=True)
    print("clang-tidy:", ", ".join(f"{verdicts.count(verdict)} {verdict.value}" for verdict in Verdict))
    return 1 if Verdict.FAULTY in verdicts else 0


if __name__ == "__main__":
    sys.exit(main())
