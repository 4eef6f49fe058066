"""The flags that the benchmarks beside PyTorch share, and what follows from them."""

import argparse
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol, TypeVar

import torch
import weft

NO_GPU = 3


class Named(Protocol):
    @property
    def name(self) -> str: ...


Case = TypeVar("Case", bound=Named)


class Parser(argparse.ArgumentParser):
    def __init__(self, description: str | None, example: str) -> None:
        super().__init__(description=description, epilog=f"Example: %(prog)s {example}")
        self.add_argument("--rounds", type=int, default=21, help="the number of samples")

    def add_filter(self) -> None:
        self.add_argument("--filter", default="", help="a regular expression for the cases' names")

    def add_device(self) -> None:
        self.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
        self.add_argument("--threads", type=int, default=torch.get_num_threads(), help="for both sides")

    def add_schedules(self, folder: str) -> None:
        meaning = f"also time the schedules in {folder}, where the planned ones are written if they are missing"
        self.add_argument("--schedules", type=Path, nargs="+", default=[], metavar="DIR", help=meaning)


def matching(cases: Iterable[Case], pattern: str) -> list[Case]:
    chosen = [case for case in cases if re.search(pattern, case.name)]
    if not chosen:
        print(f"no case on this device matches --filter {pattern!r}", file=sys.stderr)
    return chosen


def start_gpu() -> str:
    """Exits if there is no GPU, and otherwise returns what the figures are from."""
    if not torch.cuda.is_available():
        print("PyTorch finds no CUDA device", file=sys.stderr)
        sys.exit(NO_GPU)
    return f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"


def start(device: str, threads: int) -> str:
    """The same for either device. It also gives both sides their threads."""
    machine = start_gpu() if device == "cuda" else f"{threads} threads, PyTorch {torch.__version__}"
    torch.set_num_threads(threads)
    weft.set_thread_count(threads)
    return machine
