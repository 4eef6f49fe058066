"""Times products of 8-bit floats, of 8-bit integers and of four-bit weights beside PyTorch's."""

import functools
import itertools
import sys

import torch
from torch_operands import KERNELS, Case, Source, run_cases
from torch_work import Work, normal

E4M3 = torch.float8_e4m3fn
BLOCK = 128


def scaled(side: int, by: str, fast: bool) -> Work:
    a, b = (normal(side, side).to(E4M3) for _ in range(2))
    blocks = side // BLOCK
    shapes = {"tensor": [(1, 1)] * 2, "row": [(side, 1)] * 2, "block": [(blocks, side), (blocks, blocks)]}[by]
    a_scale, b_scale = ((torch.rand(shape, device="cuda") + 0.5) / side**0.25 for shape in shapes)
    if by == "block":
        left = a.float() * a_scale.T.repeat_interleave(BLOCK, 1)
        right = b.float() * b_scale.repeat_interleave(BLOCK, 0).repeat_interleave(BLOCK, 1)
        theirs = [torch.ones(side, 1, device="cuda")] * 2  # The peer has a scale for each row.
    else:
        left, right, theirs = a.float() * a_scale, b.float() * b_scale, [a_scale, b_scale]
    output = normal(side, side, dtype=torch.bfloat16)
    peer = functools.partial(
        torch._scaled_mm, a, b.T, theirs[0], theirs[1].T, out_dtype=torch.bfloat16, use_fast_accum=fast
    )
    tensors = {"a": a, "b": b, "a_scale": a_scale, "b_scale": b_scale, "output": output}
    tolerance = (0.1, 0.03) if fast else (0.01, 0.01)
    return Work(tensors, {"output": left @ right.T}, tolerance, {"_scaled_mm": peer}, 2.0 * side**3)


def integers(side: int) -> Work:
    a, b = (torch.randint(-128, 128, (side, side), device="cuda", dtype=torch.int8) for _ in range(2))
    tensors = {"a": a, "b": b, "output": torch.empty(side, side, device="cuda", dtype=torch.int32)}
    peers = {"_int_mm": lambda: torch._int_mm(a, b.T)}
    return Work(tensors, {"output": a.double() @ b.double().T}, (0, 0), dict(peers), 2.0 * side**3)


def four_bits(m: int, n: int, k: int) -> Work:
    a, output = normal(m, k, dtype=torch.bfloat16), normal(m, n, dtype=torch.bfloat16)
    codes = torch.randint(256, (n, k // 2), device="cuda", dtype=torch.uint8)
    scales = (normal(n, k // BLOCK) / (4 * k**0.5)).bfloat16()
    weights = (torch.stack([codes & 15, codes >> 4], -1).view(n, k).bfloat16() - 8) * scales.repeat_interleave(BLOCK, 1)
    tensors = {"a": a, "codes": codes, "scales": scales, "output": output}
    peers = {"cuBLAS, bf16": lambda: torch.mm(a, weights.T, out=output)}
    return Work(tensors, {"output": a.float() @ weights.float().T}, (0.01, 0.01), dict(peers), 2.0 * m * n * k)


def own(generator: str, element: str, settings: str = "", **params: object) -> Source:
    line = f"product.tensor_core(){settings};"
    return Source(f"{KERNELS / 'low_precision.cpp'}:{generator}", tuple(params.items()), line, element)


SIDES = (4096, 8192)
CASES = [
    *(
        Case(
            f"e4m3 {side}^3, by {by}{', fast' * fast}",
            own("scaled", "e4m3", ".fast_accumulate()" * fast, by=by),
            functools.partial(scaled, side, by, fast),
            0.85 if by == "block" else 1,
        )
        for side, (by, fast) in itertools.product(
            SIDES, [*itertools.product(("tensor", "row"), (False, True)), ("block", False)]
        )
    ),
    *(Case(f"int8 {side}^3", own("integers", "i8"), functools.partial(integers, side), 1.4) for side in SIDES),
    *(
        Case(f"int4 {m}x28672x8192", Source("gemm_int4"), functools.partial(four_bits, m, 28672, 8192), target)
        for m, target in ((1, 3.2), (16, 2.8), (64, 1.7), (256, 1), (2048, 0.8))
    ),
]

if __name__ == "__main__":
    sys.exit(run_cases(__doc__, "--filter int4", CASES))
