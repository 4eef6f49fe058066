"""Times a bare tensor_core(), which picks its own tile, beside cuBLAS and PyTorch on seeded random shapes."""

import math
import random
import statistics
import sys

import torch
import torch_flags
import torch_peers
import torch_work
import weft

Shape = tuple[int, int, int]


def random_shapes(count: int) -> list[Shape]:
    """Any number of tokens by a layer's weights, each side even in its logarithm."""
    source = random.Random(2)  # The shapes of seed 1 helped to fit the choice of tile.

    def side(least: int, most: int, step: int) -> int:
        return step * round(math.exp(source.uniform(math.log(least), math.log(most))) / step)

    return [(side(8, 8192, 1), side(512, 8192, 64), side(512, 8192, 64)) for _ in range(count)]


def odd_shapes(count: int) -> list[Shape]:
    """Every extent is any integer, so that few rows are aligned."""
    source = random.Random(3)

    def side() -> int:
        return round(math.exp(source.uniform(math.log(16), math.log(8192))))

    return [(side(), side(), side()) for _ in range(count)]


def speed_at(shape: Shape, kernel: weft.Kernel, *, gelu: bool, rounds: int) -> float:
    torch.manual_seed(1)
    work = torch_work.product(shape, torch.float16, gelu=gelu)
    work.check(kernel)
    ours, theirs = torch_peers.time_interleaved({"weft": lambda: kernel(**work.tensors), **work.peers}, rounds).values()
    return theirs / ours


def main() -> int:
    parser = torch_flags.Parser(__doc__, "--shapes 20 --rounds 5")
    parser.add_argument("--shapes", type=int, default=100, help="how many to draw")
    options = parser.parse_args()
    if options.shapes < 1:
        parser.error("--shapes must be at least 1")
    print(torch_flags.start_gpu())

    for pipeline, draw in (("gemm", random_shapes), ("gemm_bias_gelu", random_shapes), ("gemm", odd_shapes)):
        kernel = torch_work.kernel(pipeline, "tensor_core", "f16")
        speeds = sorted(
            (speed_at(shape, kernel, gelu=pipeline != "gemm", rounds=options.rounds), shape)
            for shape in draw(options.shapes)
        )
        mean = statistics.geometric_mean(speed for speed, _ in speeds)
        ahead = sum(speed >= 1 for speed, _ in speeds)
        print(
            f"{pipeline} on {draw.__name__}: {mean:.3f}x in the geometric mean, "
            f"ahead on {ahead} of {len(speeds)} shapes; the least:"
        )
        for speed, shape in speeds[:5]:
            print(f"  {'x'.join(map(str, shape)):18}{speed:7.3f}x", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
