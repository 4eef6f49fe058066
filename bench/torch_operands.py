"""Times tensor cores on operands that are no plain matrices: windows, experts, pages, packed sequences, odd sizes."""

import functools
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import torch
import torch_flags
import torch_peers
import torch_work
import weft
from torch.nn import functional
from torch_work import Call, Work, normal

KERNELS = Path(__file__).parent / "kernels"
TYPE = torch.bfloat16
TOLERANCE = (0.03, 0.02)
PAGE = 16

# ResNet-50's convolutions: the input's side and channels, the filters, their side, and the stride.
RESNET = [
    (224, 3, 64, 7, 2),
    (56, 64, 64, 1, 1),
    (56, 64, 64, 3, 1),
    (56, 64, 256, 1, 1),
    (56, 256, 64, 1, 1),
    *(
        layer
        for side, width in ((28, 128), (14, 256), (7, 512))
        for layer in (
            (2 * side, 2 * width, width, 1, 1),
            (2 * side, width, width, 3, 2),
            (side, width, 4 * width, 1, 1),
            (2 * side, 2 * width, 4 * width, 1, 2),
            (side, 4 * width, width, 1, 1),
            (side, width, width, 3, 1),
        )
    ),
]


@dataclass(frozen=True)
class Source:
    """A pipeline, with its parameters and its one line of schedule."""

    pipeline: str
    params: tuple[tuple[str, object], ...] = ()
    line: str = "product.tensor_core();"
    element: str = "bf16"

    def compile(self) -> weft.Kernel:
        schedule = weft.Schedule(self.line)
        kernel: weft.Kernel = weft.compile(
            self.pipeline, schedule, type=self.element, target="cuda", params=dict(self.params)
        )
        return kernel


@dataclass(frozen=True)
class Case:
    name: str
    source: Source
    work: Callable[[], Work]
    target: float  # The least speed, as a multiple of the fastest peer's.
    group: str = ""  # The cases of a group should also be level with their peers in the geometric mean.


def own(generator: str, line: str = "product.tensor_core();", **params: object) -> Source:
    return Source(f"{KERNELS / 'operands.cpp'}:{generator}", tuple(params.items()), line)


def indices(values: torch.Tensor) -> torch.Tensor:
    return values.to("cuda", torch.int32)


def convolution(batch: int, side: int, channels: int, filters: int, taps: int, stride: int) -> Work:
    image, bias = normal(batch, side, side, channels, dtype=TYPE), normal(filters, dtype=TYPE)
    weights = normal(filters, taps, taps, channels, dtype=TYPE) / (taps * channels**0.5)
    x, w, steps, border = image.permute(0, 3, 1, 2), weights.permute(0, 3, 1, 2), (stride,) * 2, (taps // 2,) * 2
    right = functional.conv2d(x.double(), w.double(), bias.double(), steps, border).relu().permute(0, 2, 3, 1)
    peers: dict[str, Call] = {
        "cuDNN": lambda: functional.conv2d(x, w, bias, steps, border).relu_(),
        "cuDNN, fused": lambda: torch.cudnn_convolution_relu(x, w, bias, steps, border, (1, 1), 1),
    }
    tensors = {"input": image, "filter": weights, "bias": bias, "output": normal(*right.shape, dtype=TYPE)}
    return Work(tensors, {"output": right}, TOLERANCE, peers, 2.0 * right.numel() * weights[0].numel())


def experts(tokens: int, chosen: int, count: int, n: int, k: int, block: int) -> Work:
    """Weft's rows are padded to whole blocks for each expert. The peer's are not."""
    x, weights = normal(tokens, k, dtype=TYPE), normal(count, n, k, dtype=TYPE) / k**0.5
    routes = torch.rand(tokens, count).topk(chosen).indices
    rows = [(routes == expert).any(1).nonzero()[:, 0] for expert in range(count)]
    padded = [functional.pad(own_rows, (0, -len(own_rows) % block)) for own_rows in rows]
    token = indices(torch.cat(padded).view(-1, block))
    expert = indices(torch.arange(count).repeat_interleave(torch.tensor([len(p) // block for p in padded])))
    right = torch.cat([x[p.cuda()].float() @ w.float().T for p, w in zip(padded, weights, strict=True)])
    order, ends = torch.cat(rows).cuda(), indices(torch.tensor([len(r) for r in rows]).cumsum(0))
    peers: dict[str, Call] = {"_grouped_mm": lambda: torch._grouped_mm(x[order], weights.mT, ends)}
    tensors = {
        "x": x,
        "weights": weights,
        "token": token,
        "expert": expert,
        "output": normal(len(token), block, n, dtype=TYPE),
    }
    return Work(tensors, {"output": right.view(-1, block, n)}, TOLERANCE, peers, 2.0 * len(order) * n * k)


def loss(m: int, n: int, k: int) -> Work:
    x, weights, label = (
        normal(m, k, dtype=TYPE),
        normal(n, k, dtype=TYPE) / k**0.5,
        torch.randint(n, (m,), device="cuda"),
    )

    def plain(x: torch.Tensor, weights: torch.Tensor, label: torch.Tensor) -> torch.Tensor:
        return functional.cross_entropy((x @ weights.T).float(), label, reduction="none")

    compiled = torch.compile(plain, fullgraph=True, dynamic=False)
    tensors = {"x": x, "weights": weights, "label": indices(label), "output": normal(m)}
    peers: dict[str, Call] = {"torch.compile": lambda: compiled(x, weights, label)}
    return Work(tensors, {"output": plain(x.float(), weights.float(), label)}, (1e-3, 1e-4), peers, 2.0 * m * n * k)


def attended(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    return functional.scaled_dot_product_attention(
        q.float(), k.float(), v.float(), is_causal=q.shape[2] > 1, enable_gqa=True
    )


@functools.cache
def contiguous_attention() -> weft.Kernel:
    return torch_work.kernel("attention", "flash", "bf16")


def pages(batch: int, keys: int) -> Work:
    q = normal(batch, 32, 1, 128, dtype=TYPE)
    k, v = normal(2, batch, 8, keys, 128, dtype=TYPE)
    table = torch.randperm(batch * keys // PAGE, device="cuda")
    paged = [
        cache.unflatten(2, (-1, PAGE)).transpose(1, 2).flatten(0, 1)[table.argsort()].contiguous() for cache in (k, v)
    ]
    lengths, output = indices(torch.full((batch,), keys)), torch.empty_like(q)
    tensors = {
        "q": q,
        "k": paged[0],
        "v": paged[1],
        "table": indices(table.view(batch, -1)),
        "marks": lengths,
        "output": output,
    }
    peers: dict[str, Call] = {"contiguous": lambda: contiguous_attention()(q=q, k=k, v=v, output=output)}
    return Work(tensors, {"output": attended(q, k, v)}, TOLERANCE, peers)


def packed(lengths: tuple[int, ...]) -> Work:
    q = normal(1, 32, sum(lengths), 128, dtype=TYPE)
    k, v = normal(2, 1, 8, sum(lengths), 128, dtype=TYPE)
    output, counts = torch.empty_like(q), torch.tensor(lengths)
    apart = list(zip(*(whole.split(list(lengths), 2) for whole in (q, k, v, output)), strict=True))
    marks = indices((counts.cumsum(0) - counts).repeat_interleave(counts))
    tensors = {"q": q, "k": k, "v": v, "table": indices(torch.zeros(1, 1)), "marks": marks, "output": output}
    peers: dict[str, Call] = {
        "each apart": lambda: [contiguous_attention()(q=a, k=b, v=c, output=o) for a, b, c, o in apart]
    }
    return Work(tensors, {"output": torch.cat([attended(*one[:3]) for one in apart], 2)}, TOLERANCE, peers)


def product(m: int, n: int, k: int) -> Work:
    work = torch_work.product((m, n, k), TYPE, gelu=False)
    work.tolerance = (0.002 * k**0.5, 0.01)
    return work


ATTEND = "weighted.flash_attention();"
LENGTHS = (3000, 130, 1777, 512, 4096, 61, 900, 2350, 1234, 2324)
CASES = [
    *(
        Case(
            f"conv2d {batch}x{side}x{side}x{channels} by {filters}x{taps}x{taps}/{stride}",
            Source("conv2d", (("stride", stride), ("pad", taps // 2), ("relu", True))),
            functools.partial(convolution, batch, side, channels, filters, taps, stride),
            0.75,
            f"ResNet-50's convolutions at a batch of {batch}",
        )
        for batch in (1, 64)
        for side, channels, filters, taps, stride in RESNET
    ),
    *(
        Case(
            f"experts {'x'.join(map(str, shape))} in {block}s",
            own("experts"),
            functools.partial(experts, *shape, block),
            target,
        )
        for shape, blocks, target in (
            ((4096, 8, 64, 768, 2048), (64, 128), 1.4),
            ((64, 8, 64, 768, 2048), (16, 64), 1.3),
            ((4096, 2, 8, 14336, 4096), (64, 128), 1.0),
        )
        for block in blocks
    ),
    Case("loss 8192x128256x2048", own("loss"), functools.partial(loss, 8192, 128256, 2048), 1.15),
    *(
        Case(
            f"pages {batch}x{keys}", own("sequences", ATTEND, form="pages"), functools.partial(pages, batch, keys), 0.9
        )
        for batch, keys in ((1, 8192), (32, 8192), (64, 1024))
    ),
    *(
        Case(f"packed by {form}", own("sequences", ATTEND, form=form), functools.partial(packed, LENGTHS), 0.9)
        for form in ("starts", "segments")
    ),
    *(
        Case(f"gemm {'x'.join(map(str, shape))}", Source("gemm"), functools.partial(product, *shape), 0.9)
        for shape in ((128, 128, 65536), (271, 7808, 6848), (1024, 1024, 1003), (4096, 50257, 768))
    ),
]


def run_case(case: Case, kernel: weft.Kernel, rounds: int) -> float:
    """Prints the case beside its fastest peer, and returns Weft's speed as a multiple of that peer's."""
    torch.manual_seed(1)
    work = case.work()
    work.check(kernel)
    times = torch_peers.time_interleaved({"weft": lambda: kernel(**work.tensors), **work.peers}, rounds)
    ours = times.pop("weft")
    peer, theirs = min(times.items(), key=lambda entry: entry[1])
    rate = f"{work.flops / ours / 1e12:.0f} TFLOP/s" if work.flops else ""
    columns = f"{case.name:44}{ours * 1e6:9.2f} us {rate:>11}  {peer:14}{theirs * 1e6:9.2f} us{theirs / ours:7.3f}x"
    print(columns + torch_peers.verdict(theirs / ours, case.target), flush=True)
    return theirs / ours


def run_cases(description: str, example: str, every: list[Case]) -> int:
    parser = torch_flags.Parser(description, example)
    parser.add_filter()
    options = parser.parse_args()
    print(torch_flags.start_gpu())
    torch.backends.cudnn.benchmark = True

    cases = torch_flags.matching(every, options.filter)
    sources = list({case.source for case in cases})
    with ThreadPoolExecutor() as pool:
        kernels = dict(zip(sources, pool.map(Source.compile, sources), strict=True))
    speeds = {case: run_case(case, kernels[case.source], options.rounds) for case in cases}
    for group in sorted({case.group for case in cases} - {""}):
        mean = statistics.geometric_mean(speed for case, speed in speeds.items() if case.group == group)
        print(f"{group}, in the geometric mean: {mean:.3f}x{torch_peers.verdict(mean, 1)}")
    return 0


if __name__ == "__main__":
    sys.exit(run_cases(__doc__, "--filter experts", CASES))
