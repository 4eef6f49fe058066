"""Times torch.compile on Weft's blur beside a device copy, by replaying CUDA graphs."""

import argparse
import statistics
import sys
from collections.abc import Callable

import torch
from torch.nn import functional

Sampler = Callable[[], float]

CALLS_PER_GRAPH = 10
NO_GPU = 3


def blur(image: torch.Tensor) -> torch.Tensor:
    """A horizontal and then a vertical 3-tap mean of an image with its edges repeated."""
    padded = functional.pad(image[None], (1, 1, 1, 1), mode="replicate")[0]
    blur_x = (padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]) / 3
    return (blur_x[:-2] + blur_x[1:-1] + blur_x[2:]) / 3


def graph_sampler(work: Callable[[], object]) -> Sampler:
    """Captures the work, and returns what replays it and gives the seconds of one call."""
    work()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(CALLS_PER_GRAPH):
            work()
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)

    def sample() -> float:
        graph.replay()  # Keeps the GPU busy, so that the launch of the timed replay is hidden.
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3 / CALLS_PER_GRAPH

    return sample


def time_interleaved(samplers: dict[str, Sampler], rounds: int) -> dict[str, float]:
    """The median seconds of each, from samples taken in turn."""
    turns = [{name: sample() for name, sample in samplers.items()} for _ in range(rounds)]
    return {name: statistics.median(turn[name] for turn in turns) for name in samplers}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=8192, help="the image's width and height")
    parser.add_argument("--rounds", type=int, default=21, help="the number of samples")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        print("PyTorch finds no CUDA device", file=sys.stderr)
        return NO_GPU

    torch.manual_seed(1)
    image = torch.randn(options.side, options.side, device="cuda")
    copy = torch.empty_like(image)
    compiled = torch.compile(blur, fullgraph=True, dynamic=False)
    torch.testing.assert_close(compiled(image), blur(image))

    samplers = {
        "device copy": graph_sampler(lambda: copy.copy_(image)),
        "torch.compile blur": graph_sampler(lambda: compiled(image)),
    }
    times = time_interleaved(samplers, options.rounds)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, f32 {options.side}x{options.side}")
    for name, seconds in times.items():
        bandwidth, share = 2 * image.nbytes / seconds, times["device copy"] / seconds
        print(f"{name:20}{seconds * 1e6:8.1f} us{bandwidth / 1e9:7.0f} GB/s{share:8.1%} of the copy's bandwidth")
    return 0


if __name__ == "__main__":
    sys.exit(main())
