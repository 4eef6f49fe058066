"""Products of narrow operands, and the other nodes that fuse into a product."""

import pytest
import torch
from test_backend import assert_same, compiled
from torch.nn import functional


def test_a_product_of_bytes_is_exact(device):
    a, b = (torch.randint(-128, 128, shape, dtype=torch.int8) for shape in ((40, 208), (72, 208)))
    assert_same(compiled(torch._int_mm)(a.to(device), b.to(device).T).cpu(), a.int() @ b.int().T)


@pytest.mark.parametrize("by_row", [False, True])
def test_a_scaled_product(by_row, device):
    a, b = (torch.randn(rows, 208, device=device).to(torch.float8_e4m3fn) for rows in (48, 80))
    scales = [torch.rand(shape if by_row else (), device=device) for shape in ((48, 1), (1, 80))]
    found = compiled(lambda *given: torch._scaled_mm(*given, out_dtype=torch.bfloat16))(a, b.T, *scales)
    wanted = a.double() @ b.double().T * scales[0] * scales[1]
    torch.testing.assert_close(found.double(), wanted, rtol=2**-7, atol=2**-6)


@pytest.mark.parametrize("rows", [1, 5, 17, 70])
def test_a_format_of_the_user(rows, device, tmp_path):
    def linear(x, codes, scales):
        weights = torch.stack([codes & 15, codes >> 4], -1).to(x.dtype) - 8
        return x @ (weights.view(-1, 4, 64) * scales).flatten(1).T

    x = torch.randn(rows, 256, device=device).bfloat16()
    codes = torch.randint(256, (72, 128), dtype=torch.uint8, device=device)
    scales = torch.randint(-6, -3, (72, 4, 1), device=device).exp2().bfloat16()
    found = compiled(linear, {"fallback": False, "schedules": tmp_path})(x, codes, scales)
    torch.testing.assert_close(found.double(), linear(x.double(), codes, scales.double()), rtol=2**-7, atol=2**-10)
    assert len(list(tmp_path.glob("*.sched"))) == 1


@pytest.mark.parametrize("stored", [torch.float32, torch.bfloat16])
def test_one_row_is_summed_along_the_rows_of_its_weights(stored, tmp_path):
    def linear(x, w):
        return functional.linear(x, w.float())

    x, w = torch.randint(-3, 4, (1, 320)).float(), torch.randint(-3, 4, (400, 320)).to(stored)
    assert_same(compiled(linear, {"schedules": tmp_path})(x, w), linear(x, w))
    (schedule,) = (file.read_text() for file in tmp_path.glob("*.sched"))
    assert "f32[400, 1] = sum(" in schedule
    assert "reshape" not in schedule


def test_a_loss(device):
    def loss(x, w, labels):
        return functional.cross_entropy((x @ w.T).float(), labels, reduction="none")

    x, w = (torch.randint(-2, 3, (rows, 32), device=device).bfloat16() for rows in (70, 1003))
    labels = torch.randint(1003, (70,), device=device)
    labels[5] = -100
    torch.testing.assert_close(compiled(loss)(x, w, labels), loss(x, w, labels))
