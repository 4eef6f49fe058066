"""Builds copies of the checkout, and the project in consumer/ that uses them."""

import json
import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
CONSUMER = SOURCE / "tests/package/consumer"
RAMP = [str(2 * x * x + x) for x in range(11)]  # What the callers of ramp_generator.cpp print.
JOBS = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "2")


def run(*command: object, status: int = 0, cwd: Path | None = None) -> str:
    """Both streams of a command, which must exit with the given status."""
    words = [str(word) for word in command]
    print("+", shlex.join(words), flush=True)
    quiet = {**os.environ, "WEFT_PROGRESS_SECONDS": "inf"}
    done = subprocess.run(
        words, cwd=cwd, env=quiet, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    assert done.returncode == status, f"the status is {done.returncode}:\n{done.stdout}"
    return done.stdout


def copy_checkout(to: Path) -> None:
    def generated(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(folder) == SOURCE and name.startswith((".", "build"))]

    shutil.copytree(SOURCE, to, ignore=generated)


@dataclass(frozen=True)
class Tools:
    cmake: Path
    settings: Path  # The outer build's, as an initial cache.
    launcher: list[str]  # Its compiler launcher.

    def launcher_for(self, checkout: Path) -> str:
        """ccache knows a file by its path from the folder that it runs in, so that is build/ in the copy too."""
        words = [f"CCACHE_BASEDIR={checkout}" if word.startswith("CCACHE_BASEDIR=") else word for word in self.launcher]
        return ";".join(["env", f"--chdir={checkout / 'build'}", *words])

    def configure(self, source: Path, build: Path, *flags: object) -> None:
        log = run(self.cmake, "-G", "Ninja", "-S", source, "-B", build, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", *flags)
        assert "CMake Warning" not in log, log

    def build(self, folder: Path, *targets: str) -> None:
        run(self.cmake, "--build", folder, "--parallel", JOBS, "--target", *targets)


def flags_of(build: Path, source: str) -> list[str]:
    entries = json.loads((build / "compile_commands.json").read_text())
    (command,) = [entry["command"] for entry in entries if Path(entry["file"]).name == source]
    return [word for word in shlex.split(command) if word.startswith("-") and word not in ("-o", "-c")]


def check_consumer(tools: Tools, build: Path) -> None:
    tools.build(build, "at_run_time", "with_tools", "ahead_of_time")
    assert run(build / "at_run_time").split() == ["0", "3", "3", "3", "0", "0", "9", "9", "9", "0"]
    *reports, ramp = run(build / "with_tools", CONSUMER / "ramp_generator.cpp").splitlines()
    assert reports == ["root 0", "strips 0", "passed", "<!doctype html>"], reports
    assert ramp.split() == RAMP
    *refusal, ramp = run(build / "ahead_of_time").splitlines()
    assert "overlaps" in refusal[0], refusal
    assert ramp.split() == RAMP
    assert "libHalide" not in run("ldd", build / "ahead_of_time")

    assert all(flag.startswith(("-O", "-DNDEBUG", "-g")) for flag in flags_of(build, "bystander.cpp"))
    for flag in flags_of(build, "at_run_time.cpp"):
        assert not flag.startswith(("-W", "-f", "-include", "-DFMT", "-DWEFT", "-DHALIDE")), flag
        assert not flag.startswith("-I") or flag.endswith("/include"), flag
    assert "Total Tests: 0" in run(tools.cmake.with_name("ctest"), "--test-dir", build, "--show-only")
