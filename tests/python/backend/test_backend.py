import copy
import logging

import pytest
import torch
import weft
from torch import nn
from torch.nn import functional

STRICT = {"fallback": False}


def compiled(function, options=STRICT, **settings):
    return torch.compile(function, backend="weft", options=options, **settings)


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4, check_stride=True)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.norm, self.qkv = nn.Embedding(50, 24), nn.LayerNorm(24), nn.Linear(24, 72)

    def forward(self, tokens):
        x = self.embed(tokens)
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, 2, 12)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        return x + functional.gelu(mixed.transpose(1, 2).flatten(2))


@torch.no_grad()
def test_one_compile_serves_every_size(device):
    model = Block().to(device)
    fast = compiled(model, dynamic=True, fullgraph=True)
    for i, shape in enumerate([(3, 7), (5, 19), (2, 4)]):
        tokens = torch.randint(50, shape, device=device)
        with torch.compiler.set_stance("fail_on_recompile" if i > 0 else "default"):
            assert_same(fast(tokens), model(tokens))


@torch.no_grad()
def test_a_weight_that_changes_is_noticed(device):
    model = nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1), nn.BatchNorm2d(4), nn.ReLU()).to(device).eval()
    fast = compiled(model)
    images = torch.randn(2, 3, 9, 11, device=device).to(memory_format=torch.channels_last)
    for _ in range(2):
        assert_same(fast(images), model(images))
        model[0].weight.data.normal_()
        model[1].running_mean.normal_()


def test_views_and_updates_in_place_keep_their_meaning(device):
    def function(state, x):
        state[1:, ::2] += x.t()
        doubled = state * 2
        return state[0], doubled, doubled.t()[1], x.clone(), torch.ones(2, device=x.device)

    state, x = torch.randn(4, 6, device=device), torch.randn(3, 3, device=device)
    ours, theirs = state.clone(), state.clone()
    results = compiled(function)(ours, x)
    assert_same((ours, results), (theirs, function(theirs, x)))
    results[0].zero_(), results[1].zero_(), results[3].zero_()
    assert not ours[0].any()
    assert not results[2].any()
    assert x.all()


def test_training_gives_pytorchs_gradients(device):
    model = nn.Sequential(
        nn.Conv2d(2, 4, 3, 2, 1, groups=2), nn.BatchNorm2d(4), nn.SiLU(), nn.MaxPool2d(2), nn.Flatten()
    )
    model = nn.Sequential(model, nn.LayerNorm(16), nn.Linear(16, 5)).to(device)
    twin = copy.deepcopy(model)
    images, labels = torch.randn(3, 2, 8, 8, device=device), torch.tensor([4, 0, 2], device=device)
    compiled(lambda: functional.cross_entropy(model(images), labels))().backward()
    functional.cross_entropy(twin(images), labels).backward()
    assert_same([p.grad for p in model.parameters()], [p.grad for p in twin.parameters()])
    assert_same(model.state_dict(), twin.state_dict())


def test_attention_trains_with_its_backward_pass_left_to_pytorch(device):
    model = Block().to(device)
    twin, tokens = copy.deepcopy(model), torch.randint(50, (3, 7), device=device)
    compiled(model, {})(tokens).square().sum().backward()
    twin(tokens).square().sum().backward()
    assert_same([p.grad for p in model.parameters()], [p.grad for p in twin.parameters()])


def test_another_op_falls_back_alone_and_is_reported_once(caplog):
    def function(x):
        return torch.linalg.matrix_exp(torch.linalg.matrix_exp(x @ x.t() / 20) / 5) + x

    x = torch.randn(4, 4)
    with caplog.at_level(logging.WARNING, "weft"):
        assert_same(compiled(function, {})(x), function(x))
    assert caplog.messages == ["aten.linalg_matrix_exp.default is left to PyTorch: Weft has no such op"]
    torch.compiler.reset()
    with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match="linalg_matrix_exp"):
        compiled(function)(x)


def test_random_numbers_are_drawn_in_pytorchs_order():
    def function(x):
        return torch.rand_like(x.sin()) + 2 * torch.rand(3)

    x = torch.ones(3)
    fast = compiled(function, {})
    results = []
    for each in (fast, function):
        torch.manual_seed(2)
        results.append(each(x))
    assert_same(*results)


@pytest.mark.parametrize("index", [-1, 3])
def test_an_index_out_of_range_is_an_error(index):
    with pytest.raises(weft.Error, match="index"):
        compiled(torch.gather)(torch.ones(2, 3), 1, torch.tensor([[index], [0]]))


def test_schedules_are_written_and_then_read(tmp_path):
    x = torch.randn(5, 33)
    assert_same(compiled(torch.tanh, {"schedules": tmp_path})(x), x.tanh())
    (file,) = tmp_path.glob("*.sched")
    file.write_text("nothing.compute_root();")
    torch.compiler.reset()
    with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match=f"{file.name}:1:1"):
        compiled(torch.tanh, {"schedules": tmp_path})(x)


@pytest.mark.parametrize("settings", [{"options": {"fall_back": False}}, {"mode": "max-autotune"}])
def test_an_unknown_setting_is_refused(settings):
    with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match="there is no"):
        torch.compile(torch.tanh, backend="weft", **settings)(torch.ones(2))


@torch.no_grad()
def test_reduce_overhead_replays_a_cuda_graph(gpu, monkeypatch):
    replays = []
    replay = torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    model = Block().to(gpu)
    fast = torch.compile(model, backend="weft", mode="reduce-overhead")
    results = []
    for shape in [(3, 7), (3, 7), (2, 9), (3, 7)]:
        tokens = torch.randint(50, shape, device=gpu)
        model.qkv.weight.normal_(0, 0.2)
        results.append((fast(tokens), model(tokens)))
    assert len(replays) == len(results)
    assert_same(*zip(*results, strict=True))


def test_an_exported_model_runs_as_a_graph(tmp_path):
    model, path = Block().eval(), tmp_path / "block.json"
    sizes = {"tokens": {1: torch.export.Dim("length", min=2, max=99)}}
    weft.export(model, torch.randint(50, (3, 7)), path, dynamic_shapes=sizes)
    tokens = torch.randint(50, (3, 12))
    assert_same(weft.compile(path)(tokens=tokens), model(tokens))
    with pytest.raises(weft.Error, match="changes its inputs or its buffers"):
        weft.export(nn.BatchNorm1d(3), torch.ones(2, 3), tmp_path / "other.json")


@torch.no_grad()
def test_keys_and_values_may_have_a_symbol_each_for_their_length(device):
    def attend(q, k, v, mask):
        return functional.scaled_dot_product_attention(q, k, v, mask)

    fast = compiled(attend)
    for length in (5, 9, 12):  # The second call makes each length that changed a symbol of its own.
        q, k, v = (torch.randn(1, 2, rows, 8, device=device) for rows in (1, length, length))
        mask = torch.randn(1, 1, 1, length, device=device)
        assert_same(fast(q, k, v, mask).squeeze(2), attend(q, k, v, mask).squeeze(2))  # That axis has any stride.


def test_empty_rows_can_be_sorted(device):
    rows = torch.zeros(3, 0, device=device)
    assert_same(torch.compile(torch.sort, backend="weft")(rows), rows.sort())
