"""The rules that PyTorch's own samples do not push far: long rows, wide ranges and numbers that change."""

import math

import pytest
import torch
from test_backend import assert_same, compiled
from torch import special
from torch.nn import functional

EDGES = [0.0, -0.0, 1.0, -1.0, 2.0, -3.0, 0.5, math.inf, -math.inf, math.nan]
SPECIAL = {
    "erfc": torch.erfc,
    "erfcx": special.erfcx,
    "erfinv": lambda x: torch.erfinv(x / 64),
    "ndtri": lambda x: special.ndtri(x / 64),
    "lgamma": torch.lgamma,
    "digamma": torch.digamma,
    "zeta": lambda x: special.zeta(3, x.clamp(max=1e9)),  # PyTorch has NaN at infinity, where the limit is 0.
    "i0e": special.i0e,
    "i1e": special.i1e,
    "k0": special.scaled_modified_bessel_k0,
    "k1": special.scaled_modified_bessel_k1,
    "j1": special.bessel_j1,
    "y0": special.bessel_y0,
}


@pytest.mark.parametrize("name", SPECIAL)
def test_special_functions_are_accurate_over_a_wide_range(name, device):
    sizes = torch.logspace(-20, 1.8, 501, dtype=torch.float64)
    x = torch.cat([sizes, -sizes[250:], torch.tensor(EDGES, dtype=torch.float64)]).to(device)
    # PyTorch's own Bessel functions of the first two kinds have about seven digits.
    tolerance = 2e-6 if name[0] in "jy" else 1e-9
    torch.testing.assert_close(
        compiled(SPECIAL[name])(x), SPECIAL[name](x), rtol=tolerance, atol=tolerance / 2, equal_nan=True
    )


@pytest.mark.parametrize("dynamic", [False, True])
def test_long_rows_are_sorted_stably(dynamic, device):
    def run(x):
        return x.sort(stable=True, descending=True)

    x = torch.randint(50, (3, 1037), device=device).float()
    x[0, 5:9] = torch.tensor([math.nan, -0.0, math.inf, math.nan])
    torch.testing.assert_close(compiled(run, dynamic=dynamic)(x), run(x), rtol=0, atol=0, equal_nan=True)


def test_the_greatest_few_of_a_long_row_are_found(device):
    x = torch.randn(2, 50_257, device=device)
    x[1, 7:] = -math.inf
    values, places = compiled(lambda x: x.topk(9))(x)
    assert_same(values, x.topk(9).values)
    assert_same(places, x.sort(stable=True, descending=True).indices[:, :9].contiguous())


def test_a_large_embedding_gets_its_gradient(device):
    weight = torch.randn(30_011, 24, device=device, requires_grad=True)
    tokens = torch.randint(3000, (7, 401), device=device) * 10

    def loss(weight):
        return functional.embedding(tokens, weight).square().sum()

    assert_same(*(torch.autograd.grad(run(weight), weight) for run in (compiled(loss), loss)))


def test_attention_with_a_mask_is_one_kernel(tmp_path):
    q, mask = torch.randn(2, 3, 37, 16), torch.rand(2, 1, 1, 37) < 0.7
    fast = compiled(functional.scaled_dot_product_attention, {"fallback": False, "schedules": tmp_path})
    assert_same(fast(q, q, q, mask).contiguous(), functional.scaled_dot_product_attention(q, q, q, mask).contiguous())
    assert sorted(path.name.split("_")[0] for path in tmp_path.glob("*.sched")) == ["attention", "pointwise"]


@torch.no_grad()
def test_attention_stays_whole_where_its_mask_is_broadcast_along_the_keys(device, tmp_path):
    def attend(q, mask):
        return functional.scaled_dot_product_attention(q, q, q, attn_mask=mask.expand(2, 1, 37, 37))

    q, mask = torch.randn(2, 3, 37, 16, device=device).bfloat16(), torch.ones(37, 1, dtype=torch.bool, device=device)
    fast = compiled(attend, {"fallback": False, "schedules": tmp_path})
    torch.testing.assert_close(fast(q, mask).float(), attend(q.float(), mask), rtol=0.02, atol=0.02)
    assert any(path.name.startswith("attention") for path in tmp_path.iterdir())


def test_complex_numbers_pass_in_and_out(device):
    def rotate(x, turns):
        rotated = torch.view_as_complex(x.unflatten(-1, (-1, 2))) * turns
        return torch.view_as_real(rotated).flatten(-2), torch.fft.ifft(rotated)

    x, turns = torch.randn(3, 5, 2 * 330, device=device), torch.randn(330, 5, dtype=torch.complex64, device=device)
    assert_same(compiled(rotate)(x, turns.T.conj()), rotate(x, turns.T.conj()))


def test_a_singular_matrix_is_still_an_error():
    with pytest.raises(torch.linalg.LinAlgError):
        compiled(torch.linalg.inv)(torch.ones(2, 3, 3))


def test_numbers_and_derived_sizes_may_change_between_calls(device):
    def run(x, shift):
        return (x * shift).diagonal() / x.shape[0] ** 0.5

    fast = compiled(run, dynamic=True)
    for i, (shape, shift) in enumerate([((5, 9), -3), ((6, 11), 4), ((4, 7), -70)]):
        x = torch.randn(shape, device=device)
        with torch.compiler.set_stance("fail_on_recompile" if i > 0 else "default"):
            assert_same(fast(x, shift), run(x, shift))


def test_a_stride_that_arrives_as_a_symbol_is_fixed(device):
    x, weight = torch.randn(2, 3, 17, device=device), torch.randn(4, 3, 2, device=device)
    fast = compiled(lambda x, weight, stride: functional.conv1d(x, weight, stride=stride), dynamic=True)
    for stride in (2, 3):
        assert_same(fast(x, weight, stride), functional.conv1d(x, weight, stride=stride))
