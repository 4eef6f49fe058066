"""The work that Weft and PyTorch are timed on: seeded inputs, PyTorch's ways to do it, and the right answers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
import weft
from torch.nn import functional

Call = Callable[[], object]

TYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}


@dataclass
class Work:
    tensors: dict[str, torch.Tensor]  # Weft's arguments.
    expected: dict[str, torch.Tensor]  # Its outputs, in higher precision.
    tolerance: tuple[float, float]  # Absolute, and relative.
    peers: dict[str, Call]
    flops: float = 0

    def check(self, kernel: Callable[..., object]) -> None:
        for name in self.expected:
            self.tensors[name].fill_(torch.nan if self.tensors[name].is_floating_point() else -1)
        kernel(**self.tensors)
        for name, right in self.expected.items():
            close = (self.tensors[name] - right).abs() <= self.tolerance[0] + self.tolerance[1] * right.abs()
            if not close.all():
                raise RuntimeError(f"{int((~close).sum())} elements of {name} are wrong")


def kernel(pipeline: str, schedule: str | Path, element: str, target: str = "cuda") -> weft.Kernel:
    compiled: weft.Kernel = weft.compile(pipeline, schedule, type=element, target=target)
    return compiled


def normal(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=dtype)


def with_tf32(call: Call, *, allowed: bool) -> Call:
    def run() -> object:
        torch.backends.cuda.matmul.allow_tf32 = allowed
        return call()

    return run


def product(shape: tuple[int, ...], dtype: torch.dtype, *, gelu: bool, tf32: bool = False) -> Work:
    *rows, n, k = shape
    a, b, bias = normal(*rows, k, dtype=dtype), normal(k, n, dtype=dtype), normal(n, dtype=dtype)
    output, pre = normal(*rows, n, dtype=dtype), normal(*rows, n, dtype=dtype)
    flat, flat_pre = a.view(-1, k), pre.view(-1, n)
    sums = a.double() @ b.double()
    tolerance = (0.05, 0.01) if tf32 else (1e-3, 1e-4) if dtype == torch.float32 else (0.01, 0.01)
    flops = 2.0 * sums.numel() * k
    if not gelu:
        cublas = with_tf32(lambda: torch.mm(flat, b, out=output.view(-1, n)), allowed=tf32)
        return Work({"a": a, "b": b, "output": output}, {"output": sums}, tolerance, {"cuBLAS": cublas}, flops)
    sums += bias
    peer = with_tf32(lambda: functional.gelu(torch.addmm(bias, flat, b, out=flat_pre)), allowed=tf32)
    tensors = {"a": a, "b": b, "bias": bias, "output": output, "pre": pre}
    return Work(tensors, {"pre": sums, "output": functional.gelu(sums)}, tolerance, {"addmm, gelu": peer}, flops)


def swiglu(shape: tuple[int, ...], dtype: torch.dtype) -> Work:
    m, n, k = shape
    x, w_gate, w_up = normal(m, k, dtype=dtype), normal(k, n, dtype=dtype) / k**0.5, normal(k, n, dtype=dtype) / k**0.5

    def gated(x: torch.Tensor, w_gate: torch.Tensor, w_up: torch.Tensor) -> torch.Tensor:
        return functional.silu(x @ w_gate) * (x @ w_up)

    compiled = torch.compile(gated, fullgraph=True, dynamic=False)
    tensors = {"x": x, "w_gate": w_gate, "w_up": w_up, "output": normal(m, n, dtype=dtype)}
    expected = {"output": gated(x.double(), w_gate.double(), w_up.double())}
    return Work(tensors, expected, (0.01, 0.01), {"torch.compile": lambda: compiled(x, w_gate, w_up)}, 4.0 * m * n * k)


def repeat_edges(image: torch.Tensor, width: int) -> torch.Tensor:
    return functional.pad(image[None], (width,) * 4, mode="replicate")[0]


def mean_3x3(padded: torch.Tensor) -> torch.Tensor:
    across = (padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]) / 3
    return (across[:-2] + across[1:-1] + across[2:]) / 3


def stencil(side: int, stages: int, output_name: str) -> Work:
    """The peer is a kernel that only moves each element, which is as fast as a stencil can be."""
    image, output = normal(side, side), normal(side, side)
    right = repeat_edges(image.double(), stages)
    for _ in range(stages):
        right = mean_3x3(right)
    peers: dict[str, Call] = {"device copy": lambda: torch.neg(image, out=output)}
    return Work({"input": image, output_name: output}, {output_name: right}, (1e-5, 1e-5), peers)


def blur(side: int) -> Work:
    work = stencil(side, 1, "blur_y")
    # With the edges repeated inside it, the compiled kernel is ten times slower, so it is spared that.
    function = torch.compile(mean_3x3, fullgraph=True, dynamic=False)
    padded = repeat_edges(work.tensors["input"], 1)
    work.peers["torch.compile"] = lambda: function(padded)
    return work
