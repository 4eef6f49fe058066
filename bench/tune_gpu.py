"""Tunes the tensor-core GEMM for shapes that no shipped file is for, and times it beside the default and cuBLAS."""

import argparse
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
import torch_flags
import torch_peers
import torch_work
import weft

SHAPES = ["32x4096x4096", "1536x1536x1536", "768x768x3072", "256x11008x4096", "3072x768x768", "5120x2560x1280"]
MEAN_TARGET = 0.95  # Of cuBLAS's speed.
NOISE = 0.01


def program() -> Path:
    root = Path(__file__).resolve().parent.parent
    return root / "bin/weft" if (root / "bin/weft").exists() else root / "build/bin/weft"


def tune(shape: str, budget: float, folder: Path) -> float:
    """Leaves the schedule and the log in the folder, and returns the seconds that the command took."""
    log = folder / f"{shape}.jsonl"
    log.unlink(missing_ok=True)
    flags = ["--target", "cuda", "--type", "f16", "--size", shape, "--budget", str(budget)]
    files = ["-o", str(folder / f"{shape}.sched"), "--log", str(log)]
    start = time.monotonic()
    result = subprocess.run([program(), "tune", "gemm", *flags, *files], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(result.stderr)
    return time.monotonic() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Example: %(prog)s build/tuned --budget 10")
    parser.add_argument("folder", type=Path, help="where to keep the schedules and the logs")
    parser.add_argument("--shapes", nargs="+", default=SHAPES, help="as MxNxK")
    parser.add_argument("--budget", type=float, default=30, help="the seconds for each")
    options = parser.parse_args()
    machine = torch_flags.start_gpu()

    options.folder.mkdir(parents=True, exist_ok=True)
    took = [tune(shape, options.budget, options.folder) for shape in options.shapes]

    files: list[str | Path] = ["tensor_core", *(options.folder / f"{s}.sched" for s in options.shapes)]
    with ThreadPoolExecutor() as pool:
        default, *kernels = pool.map(lambda file: torch_work.kernel("gemm", file, "f16"), files)
    print(machine)
    speeds = [
        race(shape, seconds, kernel, default)
        for shape, seconds, kernel in zip(options.shapes, took, kernels, strict=True)
    ]
    mean = statistics.geometric_mean(speeds)
    print(f"beside cuBLAS, in the geometric mean: {mean:.3f}x{torch_peers.verdict(mean, MEAN_TARGET)}")
    return 0


def race(shape: str, seconds: float, kernel: weft.Kernel, default: weft.Kernel) -> float:
    """Prints a line, and returns the tuned kernel's speed as a multiple of cuBLAS's."""
    torch.manual_seed(1)
    work = torch_work.product(tuple(map(int, shape.split("x"))), torch.float16, gelu=False)
    work.check(kernel)
    calls = {"tuned": lambda: kernel(**work.tensors), "default": lambda: default(**work.tensors), **work.peers}
    times = torch_peers.time_interleaved(calls, rounds=21)
    over_default, over_cublas = times["default"] / times["tuned"], times["cuBLAS"] / times["tuned"]
    columns = f"{shape:16} in {seconds:5.1f} s {times['tuned'] * 1e6:9.2f} us  cuBLAS {over_cublas:.3f}x"
    print(f"{columns}  default {over_default:.3f}x{torch_peers.verdict(over_default, 1 - NOISE)}", flush=True)
    return over_cublas


if __name__ == "__main__":
    sys.exit(main())
