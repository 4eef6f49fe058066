import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import torch
import weft

RANDOM = np.random.default_rng(1)


def blurred(image):
    """The 3×3 mean in f64, with the edges repeated."""
    padded = np.pad(image.astype(np.float64), [(1, 1), (1, 1), *[(0, 0)] * (image.ndim - 2)], mode="edge")
    height, width = image.shape[:2]
    mean = sum(padded[y : y + height, x : x + width] for y in range(3) for x in range(3)) / 9
    return (mean if image.dtype.kind == "f" else mean.round()).astype(image.dtype)


@pytest.fixture(scope="module")
def blur():
    return weft.compile("blur")


@pytest.fixture
def block(tmp_path):
    nodes = [
        {"op": "matmul", "inputs": ["x", "w"], "outputs": ["h"]},
        {"op": "relu", "inputs": ["h"], "outputs": ["y"]},
    ]
    path = tmp_path / "block.json"
    path.write_text(json.dumps({"inputs": ["x", "w"], "outputs": ["y", "h"], "nodes": nodes}))
    return path


def test_types_and_layouts_follow_the_arrays(blur):
    photo = RANDOM.integers(0, 256, (67, 131, 3), dtype=np.uint8)
    soft = blur(photo)
    assert soft.flags.c_contiguous
    np.testing.assert_array_equal(soft, blurred(photo))
    grey = RANDOM.standard_normal((70, 133), dtype=np.float32)
    grey.flags.writeable = False
    for view in (grey, grey.T, grey[::-2, 3::2], grey[:1, :1]):
        np.testing.assert_allclose(blur(input=view), blurred(view), atol=1e-6)


def test_pytorch_tensors_come_back_on_their_device(blur, device):
    image = torch.randn(65, 99, device=device, requires_grad=True)
    for view in (image, image.t(), image[:, 1:], torch.complex(image, image).conj().imag):
        soft = blur(view)
        assert soft.device == image.device
        np.testing.assert_allclose(soft.cpu(), blurred(view.detach().resolve_neg().cpu().numpy()), atol=1e-6)


def test_an_output_that_is_given_is_filled_in_place(blur):
    image = RANDOM.standard_normal((70, 133), dtype=np.float32)
    out = np.empty_like(image)
    assert blur(image, blur_y=out) is out
    np.testing.assert_allclose(out, blurred(image), atol=1e-6)
    out.flags.writeable = False
    with pytest.raises(weft.Error, match="read-only"):
        blur(image, blur_y=out)
    with pytest.raises(weft.Error, match="overlap"):
        blur(image, blur_y=image)


def test_scalars_go_in_order_by_name_or_as_parameters():
    image = RANDOM.standard_normal((70, 133), dtype=np.float32)
    unsharp, twice = weft.compile("unsharp"), weft.compile("unsharp", params={"amount": 2})
    once = unsharp(image)
    for result in (unsharp(image, 2), unsharp(image, amount=np.float32(2)), twice(image)):
        np.testing.assert_allclose(result - image, 2 * (once - image), atol=1e-5)
    np.testing.assert_array_equal(twice(image, 1.0), once)


def test_a_schedule_is_a_name_a_file_or_text(tmp_path, monkeypatch):
    image = RANDOM.integers(0, 65536, (33, 47), dtype=np.uint16)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "root").write_text("blur_y.split(y, yo, yi, 64, RoundUp);")
    for schedule in ("root", weft.Schedule("blur_y.vectorize(x, 8);")):
        np.testing.assert_array_equal(weft.compile("blur", schedule)(image), blurred(image))
    with pytest.raises(weft.Error) as caught:
        weft.compile("blur", type(tmp_path)("root"))(image)
    assert caught.value.code == "rejected_size"


def test_a_generators_file_runs_under_its_own_schedule(tmp_path):
    source = tmp_path / "scale.cpp"
    source.write_text("""#include "Halide.h"
struct Scale : Halide::Generator<Scale> {
  GeneratorParam<int> factor{"factor", 2};
  Input<Buffer<int, 1>> in{"in"};
  Output<Buffer<int, 1>> out{"out"}, less{"less"};
  void generate() { Var x; out(x) = in(x) * factor; less(x) = in(x) - 1; out.vectorize(x, 8); }
};
HALIDE_REGISTER_GENERATOR(Scale, scale)""")
    values = np.arange(21, dtype=np.int32)
    out, less = weft.compile(source, params={"factor": 3})(values)
    np.testing.assert_array_equal(out, 3 * values)
    np.testing.assert_array_equal(less, values - 1)


def test_a_graphs_file_takes_any_types_and_shapes(block, device):
    program = weft.compile(block)
    for rows, dtype in ((5, torch.float32), (3, torch.float64)):
        x, w = torch.randn(rows, 7, dtype=dtype, device=device), torch.randn(9, 7, dtype=dtype, device=device).t()
        y, h = program(x, w=w)
        torch.testing.assert_close((y, h), ((x @ w).relu(), x @ w))
    np.testing.assert_allclose(program(x.cpu().numpy(), w.cpu().numpy())[1], (x @ w).cpu())


def test_an_error_has_its_code_place_and_hint(blur):
    with pytest.raises(weft.Error) as caught:
        weft.compile("blur", weft.Schedule("blur_y.vectorise(x, 8);", "mine"))(np.zeros((4, 4), np.float32))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.code, error.place) == ("bad_schedule", "mine:1:8")
    assert "vectorize" in error.hint
    assert "vectorise" in error.cause


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda blur, image: weft.compile("blurr"), "did you mean"),
        (lambda blur, image: weft.compile("blur", targt="cpu"), "no option called 'targt'"),
        (lambda blur, image: weft.compile("blur", fast_math=True)(image), "is for the schedule auto"),
        (lambda blur, image: weft.compile("blur", params={"row": 2})(image), "row"),
        (lambda blur, image: blur(), "input is missing"),
        (lambda blur, image: blur(image, image), "too many arrays"),
        (lambda blur, image: blur(image, 3), "too many numbers"),
        (lambda blur, image: blur(image, input=image), "given twice"),
        (lambda blur, image: blur(image, inptu=image), "inptu"),
        (lambda blur, image: blur([[1.0]]), "DLPack"),
        (lambda blur, image: blur(image.astype(">f4")), "byte order"),
        (lambda blur, image: blur(image.astype(np.complex64)), "input"),
        (lambda blur, image: blur(image.astype(np.float64)), "u8, u16 or f32"),
        (lambda blur, image: blur(image[:0]), "input"),
    ],
)
def test_a_mistake_is_named(blur, call, words):
    with pytest.raises(weft.Error, match=words):
        call(blur, np.zeros((4, 4), np.float32))


def test_other_threads_run_during_a_compile_and_a_call():
    kernel = weft.compile("box_chain", weft.Schedule(f"output.split(x, x, xi, {os.getpid() % 500 + 2});"))
    image = np.zeros((900, 900), np.float32)
    for _ in ("compile", "call"):
        thread = threading.Thread(target=kernel, args=(image,))
        moments = [time.monotonic()]
        thread.start()
        while thread.is_alive():
            time.sleep(0.001)
            moments.append(time.monotonic())
        assert len(moments) > 10


@pytest.mark.parametrize("call", ["tune('blur', budget=600)", "compare('box_chain')"])
def test_ctrl_c_ends_long_work_and_leaves_the_package_usable(call):
    script = f"""
import weft
try:
    print("started", flush=True)
    while True:
        weft.{call}
except KeyboardInterrupt:
    print(weft.explain("blur").data["schedule"])
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=120)[0] == "fastest\n"


def test_the_package_imports_nothing_heavy():
    script = "import sys, weft; print([name for name in ('torch', 'numpy', 'halide') if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_a_call_joins_the_current_stream_and_a_cuda_graph(blur, block, gpu):
    program = weft.compile(block)
    image, w = torch.zeros(300, 200, device=gpu), torch.randn(300, 50, device=gpu)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        image += 1
        assert blur(image.t()).sub(1).abs().max() < 1e-6
        program(blur(image.t()), w)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = program(blur(image.t()), w)[0]
    image.normal_()
    graph.replay()
    expected = (torch.from_numpy(blurred(image.t().cpu().numpy())).cuda() @ w).relu()
    torch.testing.assert_close(result, expected, atol=1e-4, rtol=1e-4)


def test_a_stated_target_serves_arrays_from_elsewhere(gpu):
    image = RANDOM.standard_normal((70, 133), dtype=np.float32)
    np.testing.assert_allclose(weft.compile("blur", target="cuda")(image), blurred(image), atol=1e-6)
    soft = weft.compile("blur", target="cpu")(torch.from_numpy(image).cuda())
    assert soft.is_cuda
    np.testing.assert_allclose(soft.cpu(), blurred(image), atol=1e-6)


def test_a_repeated_call_still_sees_what_changes(device):
    blur = weft.compile("gaussian")
    images = torch.rand(4, 9, 12, device=device)
    expected = [[torch.from_numpy(blur(x.cpu().numpy(), sigma)) for sigma in (1.0, 2.0)] for x in images]
    for i in range(4):
        for j, sigma in enumerate((1.0, 2.0)):
            torch.testing.assert_close(blur(images[i], sigma).cpu(), expected[i][j])
            torch.testing.assert_close(blur(images[i], sigma, output=torch.empty_like(images[0])).cpu(), expected[i][j])
    with pytest.raises(weft.Error, match=r"memory|overlap"):
        blur(images[0], 1.0, output=images[0])
    torch.testing.assert_close(blur(torch._neg_view(images[0]), 1.0).cpu(), -expected[0][0])
