"""Times seeded random tensor programs under torch.compile, with Weft's back end and with Inductor, worst first."""

import collections
import concurrent.futures
import functools
import math
import multiprocessing
import random
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch_flags
import torch_peers
from torch.nn import functional
from torch_graphs import keep_freed_memory, time_on_host

TARGETS = {"cuda": (1.2, 0.85), "cpu": (1.6, 0.9)}  # For the geometric mean, and for the least.
Function = Callable[..., torch.Tensor]
Made = tuple[str, Function, list[torch.Tensor]]


class Draw:
    """The random choices of one program."""

    def __init__(self, seed: str, device: str) -> None:
        self.random, self.device = random.Random(seed), device
        self.dtype = self.random.choice([torch.float32, torch.bfloat16]) if device == "cuda" else torch.float32
        self.elements = 2 ** self.random.uniform(*((17, 26) if device == "cuda" else (15, 23)))

    def one_of(self, *choices: Any) -> Any:
        return self.random.choice(choices)

    def side(self, near: float) -> int:
        """It is round, or any number."""
        return max(2, self.one_of(2 ** round(math.log2(max(near, 2))), int(near) // 8 * 8, int(near)))

    def shape(self, rank: int, skew: float = 1) -> list[int]:
        shares = [self.random.uniform(0.15, 1) ** skew for _ in range(rank)]
        return [self.side(self.elements ** (share / sum(shares))) for share in shares]

    def tensor(self, *shape: int) -> torch.Tensor:
        return torch.randn(shape, device=self.device, dtype=self.dtype)


def stencil(d: Draw) -> Made:
    steps = d.one_of(1, 2, 4)

    def run(x: torch.Tensor) -> torch.Tensor:
        for _ in range(steps):
            e = functional.pad(x[None], (1, 1, 1, 1), mode="replicate")[0]
            x = 0.6 * x + 0.1 * (e[:-2, 1:-1] + e[2:, 1:-1] + e[1:-1, :-2] + e[1:-1, 2:])
        return x

    return f"{steps} steps", run, [d.tensor(*d.shape(2, 0.3))]


def reduction(d: Draw) -> Made:
    rank = d.one_of(2, 2, 3)
    axes, op = sorted(d.random.sample(range(rank), d.random.randint(1, rank))), d.one_of("sum", "amax", "var")
    return f"{op} {axes}", lambda x: getattr(x * x, op)(axes), [d.tensor(*d.shape(rank))]


def norm(d: Draw) -> Made:
    rank = d.one_of(2, 3)
    axis, op = d.one_of(-1, -1, 0, -2), d.one_of("softmax", "standardise")

    def run(x: torch.Tensor) -> torch.Tensor:
        if op == "softmax":
            return x.softmax(axis)
        return (x - x.mean(axis, keepdim=True)) * torch.rsqrt(x.var(axis, keepdim=True) + 1)

    return f"{op} {axis}", run, [d.tensor(*d.shape(rank))]


def permutation(d: Draw) -> Made:
    order = d.one_of((1, 0), (0, 2, 1), (2, 0, 1), (1, 0, 2))
    shape = d.shape(len(order))
    return f"{order}", lambda x, y: y + x.permute(order), [d.tensor(*shape), d.tensor(*(shape[axis] for axis in order))]


def broadcast(d: Draw) -> Made:
    a, b, c = d.shape(3)
    return "", lambda x, s, t: functional.silu(x * s + t), [d.tensor(a, b, c), d.tensor(b, 1), d.tensor(a, 1, c)]


def concatenation(d: Draw) -> Made:
    count, axis, (rows, columns) = d.one_of(2, 6, 24), d.one_of(0, 1), d.shape(2, 0.5)
    parts = [d.tensor(rows, columns // count + 1) for _ in range(count)]
    return f"{count} along {axis}", lambda *xs: torch.cat(xs, axis).relu(), parts


def indexing(d: Draw) -> Made:
    (rows, columns), op = d.shape(2), d.one_of("gather", "scatter")
    places, table = torch.randint(rows, (rows,), device=d.device), d.tensor(rows, columns)
    if op == "gather":
        return op, lambda x, i: x[i] * 2, [table, places]
    return op, lambda x, i, y: x.index_add(0, i, y), [table, places, d.tensor(rows, columns)]


def selection(d: Draw) -> Made:
    op, axis, x = d.one_of("argmax", "topk"), d.one_of(-1, -1, 0), d.tensor(*d.shape(2))
    if op == "argmax":
        return f"{op} {axis}", lambda x: x.argmax(axis), [x]
    return op, lambda x: x.topk(min(8, x.shape[-1])).values, [x]


def scan(d: Draw) -> Made:
    axis = d.one_of(-1, -1, 0)
    return f"{axis}", lambda x: x.float().cumsum(axis), [d.tensor(*d.shape(2))]


def product(d: Draw) -> Made:
    rows, is_transposed = d.one_of(1, 4, 12, 64, 500), d.one_of(False, True)
    depth, columns = (d.side(d.elements**0.5 * scale) // 8 * 8 for scale in (0.7, 1))
    weight = d.tensor(columns, depth).T if is_transposed else d.tensor(depth, columns)
    return "transposed" * is_transposed, lambda x, w: (x @ w).relu(), [d.tensor(rows, depth), weight]


def attention(d: Draw) -> Made:
    length, size = d.side((d.elements / 8) ** 0.5), d.one_of(64, 128)
    operands = [d.tensor(2, 4, length, size) for _ in range(3)]
    return "", functional.scaled_dot_product_attention, [*operands, d.tensor(2, 1, d.one_of(1, length), length)]


KINDS = [stencil, reduction, norm, permutation, broadcast, concatenation, indexing, selection, scan, product, attention]


@dataclass
class Program:
    kind: Callable[[Draw], Made]
    seed: int
    device: str

    @property
    def name(self) -> str:
        return f"{self.kind.__name__}_{self.seed}"

    def compile(self) -> tuple[str, dict[str, Callable[[], torch.Tensor]]]:
        """Returns a description and both sides' calls, having checked Weft's result."""
        torch.manual_seed(self.seed)
        torch.compiler.reset()
        draw = Draw(self.name, self.device)
        details, function, inputs = self.kind(draw)
        sides = {"weft": {"backend": "weft", "options": {"fallback": False}}, "inductor": {}}
        calls = {side: functools.partial(torch.compile(function, **how), *inputs) for side, how in sides.items()}
        right = function(*(x.double() if x.is_floating_point() else x for x in inputs)).double()
        ours, theirs = (float((call().double() - right).norm() / right.norm()) for call in calls.values())
        if not ours <= 2 * theirs + (1e-5 if draw.dtype == torch.float32 else 1e-2):
            raise RuntimeError(f"{self.name} is wrong by {ours:.1e} of its norm")
        return f"{details} {str(draw.dtype)[6:]}{list(inputs[0].shape)}".strip(), dict(calls)


def fill_caches(program: Program) -> None:
    torch._inductor.config.compile_threads = 1
    with torch.no_grad():
        program.compile()


def main() -> int:
    parser = torch_flags.Parser(__doc__, "--device cuda --seeds 100 104")
    parser.add_device()
    parser.add_filter()
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 4], metavar=("FIRST", "END"), help="for each kind")
    parser.add_argument("--jobs", type=int, default=0, help="processes that compile ahead of the timing")
    flags = parser.parse_args()
    print(torch_flags.start(flags.device, flags.threads))
    torch.set_grad_enabled(False)
    every = [Program(kind, seed, flags.device) for kind in KINDS for seed in range(*flags.seeds)]
    programs = torch_flags.matching(every, flags.filter)
    if flags.jobs:
        with concurrent.futures.ProcessPoolExecutor(flags.jobs, multiprocessing.get_context("spawn")) as pool:
            list(pool.map(fill_caches, programs))
    keep_freed_memory()
    # On the CPU each side warms up until the other's threads have stopped spinning.
    measure = (
        torch_peers.time_interleaved if flags.device == "cuda" else functools.partial(time_on_host, warm_seconds=0.02)
    )
    lines, by_kind = [], collections.defaultdict(list)
    for program in programs:
        details, calls = program.compile()
        times = measure(dict(calls), flags.rounds)
        ratio = times["inductor"] / times["weft"]
        by_kind[program.kind.__name__].append(ratio)
        lines.append((ratio, f"{program.name:18}{details:48}{times['weft'] * 1e6:10.1f} us {ratio:6.2f}"))
    print(*(line for _, line in sorted(lines)), sep="\n")
    for kind, ratios in by_kind.items():
        print(f"{kind:18}mean {statistics.geometric_mean(ratios):5.2f}  least {min(ratios):5.2f}")
    mean, least = statistics.geometric_mean(ratio for ratio, _ in lines), min(lines)[0]
    for name, value, target in zip(("mean", "least"), (mean, least), TARGETS[flags.device], strict=True):
        print(f"{name} {value:.2f}  target {target} {'met' if value >= target else 'MISSED'}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
