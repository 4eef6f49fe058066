"""Times Weft's fused graphs beside torch.compile, on the CPU or on the GPU."""

import ctypes
import functools
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
import torch_flags
import torch_peers
import torch_work
import weft
from torch._inductor import cpu_vec_isa
from torch.nn import functional
from torch_work import Call, Work

Tensors = dict[str, torch.Tensor]
PEER = "torch.compile"
MISSING_DEPENDENCY = 2


def silu_mul(gate: torch.Tensor, up: torch.Tensor) -> Tensors:
    return {"y": functional.silu(gate) * up}


def add_rms_norm(x: torch.Tensor, residual: torch.Tensor, gain: torch.Tensor) -> Tensors:
    total = x + residual
    return {"sum": total, "y": functional.rms_norm(total, gain.shape, gain, 1e-5)}


def softmax(x: torch.Tensor) -> Tensors:
    return {"y": functional.softmax(x, -1)}


@dataclass(frozen=True)
class Case:
    function: Callable[..., Tensors]  # Named as its file in graphs/.
    inputs: tuple[str, ...]
    device: str
    shape: tuple[int, int]
    element: str
    target: float | None  # The least speed, as a multiple of the peer's.

    @property
    def name(self) -> str:
        return f"{self.function.__name__} {'x'.join(map(str, self.shape))} {self.element}"

    @property
    def file(self) -> Path:
        return Path(__file__).resolve().parent / "graphs" / f"{self.function.__name__}.json"

    def work(self) -> Work:
        dtype = torch_work.TYPES[self.element]
        shapes = {name: self.shape[1:] if name == "gain" else self.shape for name in self.inputs}
        inputs = {name: torch.randn(shape, device=self.device, dtype=dtype) for name, shape in shapes.items()}
        expected = self.function(**{name: tensor.double() for name, tensor in inputs.items()})
        outputs = {name: torch.empty_like(right, dtype=dtype) for name, right in expected.items()}
        compiled = torch.compile(self.function, fullgraph=True, dynamic=False)
        tolerance = (1e-8, 1e-4) if dtype == torch.float32 else (1e-6, 0.02)
        return Work(inputs | outputs, expected, tolerance, {PEER: lambda: compiled(**inputs)})


CASES = [
    Case(silu_mul, ("gate", "up"), "cuda", (16384, 4096), "bf16", 0.97),
    Case(add_rms_norm, ("x", "residual", "gain"), "cuda", (16384, 4096), "bf16", 0.97),
    Case(softmax, ("x",), "cuda", (16384, 4096), "bf16", None),
    Case(silu_mul, ("gate", "up"), "cpu", (4096, 4096), "f32", 1),
    Case(add_rms_norm, ("x", "residual", "gain"), "cpu", (4096, 4096), "f32", 1),
    Case(softmax, ("x",), "cpu", (4096, 4096), "f32", 1),
]


def keep_freed_memory() -> None:
    """Otherwise glibc maps each of PyTorch's results afresh, and page faults can cost more than its kernel."""
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(mmap_max, 0)
    libc.mallopt(trim_threshold, -1)
    torch.ones(3 << 29, dtype=torch.uint8)  # Aligned blocks fragment the heap, so it is grown and touched beforehand.


def time_on_host(calls: dict[str, Call], rounds: int, warm_seconds: float = 0) -> dict[str, float]:
    """The median seconds of each, from samples taken in turn."""

    def sample(call: Call) -> float:
        warm = time.perf_counter() + warm_seconds
        call()  # Takes back the caches and wakes the threads after another side's turn.
        while time.perf_counter() < warm:
            call()
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    turns = [{name: sample(call) for name, call in calls.items()} for _ in range(rounds)]
    return {name: statistics.median(turn[name] for turn in turns) for name in calls}


def run_case(case: Case, folders: list[Path], rounds: int, *, fast_math: bool) -> None:
    """Prints a line for the planned schedules, and one for each folder."""
    torch.manual_seed(1)
    work = case.work()
    inputs = {name: work.tensors[name] for name in case.inputs}
    on_gpu = case.device == "cuda"
    calls: dict[str, Call] = {}
    for folder in (None, *folders):
        schedules = folder / case.function.__name__ if folder else None
        program = weft.compile(case.file, fast_math=fast_math, schedules=schedules)
        work.check(program)
        # The peer allocates its results in every call, which costs nothing only in a CUDA graph.
        call = functools.partial(program, **work.tensors) if on_gpu else functools.partial(program, **inputs)
        calls[f"{folder}/" if folder else "planned"] = call
    times = (torch_peers.time_interleaved if on_gpu else time_on_host)(calls | work.peers, rounds)
    theirs = times.pop(PEER)
    for label, ours in times.items():
        columns = f"{case.name:30}{label:24}{ours * 1e6:10.1f} us  {PEER}{theirs * 1e6:10.1f} us{theirs / ours:7.3f}x"
        print(columns + torch_peers.verdict(theirs / ours, case.target), flush=True)


def main() -> int:
    parser = torch_flags.Parser(__doc__, "--device cuda --filter softmax")
    parser.add_device()
    parser.add_filter()
    parser.add_argument("--exact", action="store_true", help="compile without fast_math")
    parser.add_schedules("DIR/<graph>/")
    options = parser.parse_args()

    if options.device == "cpu":
        if not cpu_vec_isa.pick_vec_isa():
            print(
                "torch.compile would make scalar code; conda's build needs libsleef.so in LD_PRELOAD", file=sys.stderr
            )
            return MISSING_DEPENDENCY
        keep_freed_memory()

    print(torch_flags.start(options.device, options.threads))
    for case in torch_flags.matching((case for case in CASES if case.device == options.device), options.filter):
        run_case(case, options.schedules, options.rounds, fast_math=not options.exact)
    return 0


if __name__ == "__main__":
    sys.exit(main())
