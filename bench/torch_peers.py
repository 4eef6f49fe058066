"""Times Weft's GPU kernels beside cuBLAS and PyTorch, by replaying CUDA graphs in turn."""

import functools
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import torch
import torch_flags
import torch_work
import weft
from torch_work import Call, Work

SAMPLE_SECONDS = 5e-3


@dataclass(frozen=True)
class Case:
    pipeline: str
    shape: tuple[int, ...]
    schedule: str
    target: float | None  # The least speed, as a multiple of the first peer's.
    element: str = "f16"

    @property
    def name(self) -> str:
        return f"{self.pipeline} {'x'.join(map(str, self.shape))} {self.element} {self.schedule}"

    def compile(self) -> weft.Kernel:
        return torch_work.kernel(self.pipeline, self.schedule, self.element)

    def work(self) -> Work:
        if self.pipeline == "blur":
            return torch_work.blur(self.shape[0])
        if self.pipeline == "box_chain":
            return torch_work.stencil(self.shape[0], 4, "output")
        if self.pipeline == "swiglu":
            return torch_work.swiglu(self.shape, torch_work.TYPES[self.element])
        gelu, tf32 = self.pipeline == "gemm_bias_gelu", self.schedule == "tf32"
        return torch_work.product(self.shape, torch_work.TYPES[self.element], gelu=gelu, tf32=tf32)


LARGE = [Case("gemm", (side, side, side), "wgmma_large", None) for side in (2048, 4096, 8192)]
LARGE_TARGET = 0.97  # For their geometric mean.
TUNED = [
    *LARGE,
    Case("gemm", (512, 512, 512), "wgmma_small", 0.85),
    Case("gemm", (1024, 1024, 1024), "wgmma_medium", 0.85),
    Case("gemm", (4000, 3000, 2000), "wgmma_large", 0.85),
    Case("gemm", (16, 4096, 4096), "mma_few_rows", 0.85),
    Case("gemm_bias_gelu", (65536, 768, 192), "wgmma_shallow", 1.5),
    Case("gemm_bias_gelu", (8192, 3072, 768), "wgmma_ping_pong", 1.2),
    Case("gemm_bias_gelu", (4096, 4096, 4096), "wgmma_ping_pong", 1.03),
]
CASES = [
    *TUNED,
    *(Case(case.pipeline, case.shape, "tensor_core", None) for case in TUNED),
    Case("swiglu", (4096, 14336, 4096), "tensor_core", 1, "bf16"),
    Case("gemm_bias_gelu", (32, 2048, 768, 192), "gpu_tiled", 1, "f32"),
    Case("gemm_bias_gelu", (32, 2048, 768, 192), "tf32", 1, "f32"),
    Case("gemm", (4096, 4096, 4096), "mma_sync", 0.5),
    Case("box_chain", (8192, 8192), "gpu_fused", 0.45, "f32"),
    Case("blur", (8192, 8192), "gpu_fastest", 0.95, "f32"),
]


def graph_sampler(call: Call, calls: int) -> Callable[[], float]:
    """Captures the calls, and returns what replays them and gives the seconds of one."""
    call()
    graph = torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(capture_stream()):
        call()  # cuBLAS takes a workspace for each stream.
        graph.capture_begin()
        for _ in range(calls):
            call()
        graph.capture_end()
    torch.cuda.synchronize()
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)

    def sample() -> float:
        graph.replay()  # Hides the timed replay's launch, and brings the clock to where this work holds it.
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3 / calls

    return sample


@functools.cache
def capture_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()


def time_interleaved(calls: dict[str, Call], rounds: int) -> dict[str, float]:
    """The median seconds of each, from samples taken in turn."""
    count = max(2, min(200, int(SAMPLE_SECONDS / graph_sampler(next(iter(calls.values())), 2)())))
    samplers = {name: graph_sampler(call, count) for name, call in calls.items()}
    turns = [{name: sample() for name, sample in samplers.items()} for _ in range(rounds)]
    return {name: statistics.median(turn[name] for turn in turns) for name in samplers}


def verdict(speed: float, target: float | None) -> str:
    return "" if target is None else f"  target {target:.2f} {'met' if speed >= target else 'MISSED'}"


def run_case(case: Case, kernel: weft.Kernel, rounds: int) -> float:
    """Prints a line for each peer, and returns Weft's speed as a multiple of the first's."""
    torch.manual_seed(1)
    work = case.work()
    work.check(kernel)
    times = time_interleaved({"weft": lambda: kernel(**work.tensors), **work.peers}, rounds)
    ours = times.pop("weft")
    rate = f"{work.flops / ours / 1e12:.0f} TFLOP/s" if work.flops else ""
    for index, (peer, theirs) in enumerate(times.items()):
        columns = f"{case.name:52}{ours * 1e6:9.2f} us {rate:>11}  {peer:14}{theirs * 1e6:9.2f} us{theirs / ours:7.3f}x"
        print(columns + verdict(theirs / ours, case.target if index == 0 else None), flush=True)
    return next(iter(times.values())) / ours


def main() -> int:
    parser = torch_flags.Parser(__doc__, "--filter gemm")
    parser.add_filter()
    options = parser.parse_args()
    print(torch_flags.start_gpu())

    cases = torch_flags.matching(CASES, options.filter)
    with ThreadPoolExecutor() as pool:
        kernels = list(pool.map(Case.compile, cases))
    speeds = {case: run_case(case, kernel, options.rounds) for case, kernel in zip(cases, kernels, strict=True)}
    if all(case in speeds for case in LARGE):
        mean = statistics.geometric_mean(speeds[case] for case in LARGE)
        print(f"the three large products, in the geometric mean: {mean:.3f}x{verdict(mean, LARGE_TARGET)}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
