"""Generators in Halide's Python, and kernels as PyTorch's ops."""

import numpy as np
import pytest
import torch
import weft

hl = pytest.importorskip("halide")
x, y = hl.Var("x"), hl.Var("y")


def place(generator, *outputs):
    for output in outputs:
        if generator.target().has_gpu_feature():
            output.gpu_tile(x, hl.Var("xi"), 32)
        else:
            output.vectorize(x, 8)


@hl.generator(name="differences")
class Differences:
    gap = hl.GeneratorParam(1)
    values = hl.InputBuffer(None, 2)
    bias = hl.InputScalar(hl.Int(32))
    out = hl.OutputBuffer(None, 2)

    def generate(self):
        shifted = hl.Func("shifted")
        shifted[x, y] = self.values[hl.min(x + self.gap, self.values.width() - 1), y]
        self.out[x, y] = shifted[x, y] - self.values[x, y] + hl.cast(self.values.type(), self.bias)
        self.values.dim(0).set_min(0)
        self.out.output_buffer().dim(0).set_bounds(0, self.values.width())
        self.add_requirement(self.bias >= 0)
        shifted.compute_at(self.out, y)


@hl.generator(name="broken")
class Broken:
    out = hl.OutputBuffer(hl.Int(32), 1)

    def generate(self):
        raise ValueError("a mistake of its author's")


@hl.generator(name="scaled_product")
class ScaledProduct:
    a, b = hl.InputBuffer(hl.Float(64), 1), hl.InputBuffer(hl.Float(64), 1)
    scale = hl.InputScalar(hl.Float(64))
    out = hl.OutputBuffer(hl.Float(64), 1)

    def generate(self):
        self.out[x] = self.a[x] * self.b[x] * self.scale
        place(self, self.out)


@hl.generator(name="scaled_product_gradient")
class ScaledProductGradient:
    d_out, a, b = (hl.InputBuffer(hl.Float(64), 1) for _ in range(3))
    scale = hl.InputScalar(hl.Float(64))
    d_a, d_b = hl.OutputBuffer(hl.Float(64), 1), hl.OutputBuffer(hl.Float(64), 1)

    def generate(self):
        self.d_a[x] = self.d_out[x] * self.b[x] * self.scale
        self.d_b[x] = self.d_out[x] * self.a[x] * self.scale
        place(self, self.d_a, self.d_b)


def test_a_generator_keeps_its_parameters_constraints_and_schedule():
    kernel = weft.compile(Differences, params={"gap": 2})
    for dtype in (np.int16, np.float32):
        values = np.random.default_rng(1).integers(-99, 99, (5, 11)).astype(dtype)
        expected = values[:, np.minimum(np.arange(11) + 2, 10)] - values + 3
        np.testing.assert_array_equal(kernel(values, 3), expected)
    with pytest.raises(weft.Error, match="Requirement"):
        kernel(values, -1)
    funcs = weft.explain(Differences, size="9x9", params={"bias": 0}).data["funcs"]
    assert funcs["shifted"]["computed_at"] == "out.y"
    assert weft.check(Differences, weft.Schedule("shifted.compute_root().vectorize(x, 4);"), params={"bias": 1}).passed


def test_a_generators_exception_is_reported_with_its_place():
    with pytest.raises(weft.Error, match=r"(?s)test_generators.py.*its author's") as caught:
        weft.compile(Broken)()
    assert caught.value.code == "bad_generator"
    with pytest.raises(weft.Error, match="not a generator"):
        weft.compile(int)


def test_a_kernel_becomes_an_op_with_a_gradient(device):
    op = weft.compile(ScaledProduct).as_custom_op(f"tests::product_{device}", weft.compile(ScaledProductGradient))
    a, b = (torch.randn(37, dtype=torch.float64, device=device, requires_grad=True) for _ in range(2))
    torch.library.opcheck(op, (a, b, 1.5))
    assert torch.autograd.gradcheck(lambda a, b: op(a, b, 1.5), (a, b))
    compiled = torch.compile(lambda a, b: op(a.sin(), b, 2.0), backend="weft", fullgraph=True)
    torch.testing.assert_close(compiled(a, b), 2 * a.sin() * b)
    with pytest.raises(weft.Error, match="has a buffer called values"):
        weft.compile(ScaledProduct).as_custom_op("tests::misnamed", weft.compile(Differences))
