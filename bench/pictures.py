"""Times `weft run blur` from file to file beside OpenCV, on one large PNG file and on a folder of JPEG files."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np

ROOT = Path(__file__).resolve().parent.parent
THREADS = len(os.sched_getaffinity(0))
PNG_TARGET = 1.0
FOLDER_TARGET = 1.2


def photograph(width: int, height: int, seed: int) -> Any:
    """The demo's photograph, enlarged, with a sensor's noise."""
    large = cv2.resize(cv2.imread(ROOT / "apps/data/coffee.png"), (width, height), interpolation=cv2.INTER_CUBIC)
    noise = np.random.default_rng(seed).integers(-4, 5, large.shape, dtype=np.int16)
    return np.clip(large + noise, 0, 255).astype(np.uint8)


def blur_with_opencv(source: Path, result: Path) -> None:
    cv2.imwrite(result, cv2.blur(cv2.imread(source), (3, 3), borderType=cv2.BORDER_REPLICATE))


def blur_with_weft(source: Path, result: Path) -> None:
    subprocess.run(
        [ROOT / "build/bin/weft", "run", "blur", "-i", source, "-o", result], check=True, capture_output=True
    )


def race(name: str, ours: Callable[[], object], theirs: Callable[[], object], rounds: int, target: float) -> None:
    """The first round, which compiles, is not counted."""
    samples: list[list[float]] = [[], []]
    for _ in range(rounds + 1):
        for side, times in zip((ours, theirs), samples, strict=True):
            start = time.perf_counter()
            side()
            times.append(time.perf_counter() - start)
    weft, peer = (statistics.median(times[1:]) for times in samples)
    verdict = "met" if peer / weft >= target else "MISSED"
    print(f"{name}: Weft {weft:.2f} s, OpenCV {peer:.2f} s, {peer / weft:.2f}x; target {target}: {verdict}")


def check(ours: Path, theirs: Path, tolerance: float) -> None:
    difference = cv2.absdiff(cv2.imread(ours), cv2.imread(theirs)).mean()
    if difference > tolerance:
        raise SystemExit(f"{ours.name} differs from OpenCV's by {difference} on average")
    print(f"  {ours.name} has {ours.stat().st_size / theirs.stat().st_size:.3f} of the bytes of OpenCV's")


def time_png(scratch: Path, rounds: int) -> None:
    source, ours, theirs = (scratch / f"{name}.png" for name in ("source", "ours", "theirs"))
    cv2.imwrite(source, photograph(6000, 4000, 0))
    sides = (lambda: blur_with_weft(source, ours)), (lambda: blur_with_opencv(source, theirs))
    race("a PNG of 6000x4000", *sides, rounds, PNG_TARGET)
    check(ours, theirs, 0.01)


def time_folder(scratch: Path, rounds: int, count: int) -> None:
    source, ours, theirs = (scratch / name for name in ("source", "ours", "theirs"))
    source.mkdir()
    theirs.mkdir()
    names = [f"{i}.jpg" for i in range(count)]
    for seed, name in enumerate(names):
        cv2.imwrite(source / name, photograph(4000, 3000, seed))
    cv2.setNumThreads(1)  # The pool is the parallelism.

    def in_a_pool() -> None:
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(lambda name: blur_with_opencv(source / name, theirs / name), names))

    race(f"{count} JPEGs of 4000x3000", lambda: blur_with_weft(source, ours), in_a_pool, rounds, FOLDER_TARGET)
    check(ours / names[-1], theirs / names[-1], 0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Example: %(prog)s --rounds 3")
    parser.add_argument("--rounds", type=int, default=5, help="the number of samples")
    parser.add_argument("--count", type=int, default=50, help="the number of files in the folder")
    flags = parser.parse_args()
    print(f"{THREADS} threads; OpenCV {cv2.__version__}")
    with tempfile.TemporaryDirectory() as scratch:
        time_png(Path(scratch), flags.rounds)
        time_folder(Path(scratch), flags.rounds, flags.count)


if __name__ == "__main__":
    main()
