"""Times one layer of Llama-3-8B's shape, as a graph on the GPU, beside torch.compile."""

import functools
import statistics
import sys
from pathlib import Path

import torch
import torch_flags
import torch_peers
import weft
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch_work import Call, Work, normal

Tensors = dict[str, torch.Tensor]
GRAPH = Path(__file__).resolve().parent / "graphs" / "llama_layer.json"
WIDTH, HEADS, KV_HEADS, HEAD_SIZE, HIDDEN = 4096, 32, 8, 128, 14336
ROPE_BASE = 500000
PEER = "torch.compile"


def attend(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)


def heads(rows: torch.Tensor) -> torch.Tensor:
    return rows.view(1, rows.shape[0], -1, HEAD_SIZE).transpose(1, 2)


def layer(t: Tensors) -> torch.Tensor:
    def rope(x: torch.Tensor) -> torch.Tensor:
        rotated = torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2)
        return x * t["cos"] + rotated * t["sin"]

    a = functional.rms_norm(t["x"], (WIDTH,), t["attn_norm"], 1e-5)
    q, k, v = (heads(functional.linear(a, t[name])) for name in ("wq", "wk", "wv"))
    h = t["x"] + functional.linear(attend(rope(q), rope(k), v).transpose(1, 2).reshape(-1, WIDTH), t["wo"])
    f = functional.rms_norm(h, (WIDTH,), t["ffn_norm"], 1e-5)
    hidden = functional.silu(functional.linear(f, t["w_gate"])) * functional.linear(f, t["w_up"])
    return h + functional.linear(hidden, t["w_down"])


def random_inputs(tokens: int) -> Tensors:
    keys = KV_HEADS * HEAD_SIZE
    shapes = {"wq": (WIDTH, WIDTH), "wk": (keys, WIDTH), "wv": (keys, WIDTH), "wo": (WIDTH, WIDTH)}
    shapes |= {"w_gate": (HIDDEN, WIDTH), "w_up": (HIDDEN, WIDTH), "w_down": (WIDTH, HIDDEN)}
    rates = ROPE_BASE ** (-2 * (torch.arange(HEAD_SIZE, device="cuda") // 2) / HEAD_SIZE)
    angles = torch.outer(torch.arange(tokens, device="cuda"), rates)
    tensors = {"x": normal(tokens, WIDTH), "cos": angles.cos(), "sin": angles.sin()}
    tensors |= {name: 1 + normal(WIDTH) / 4 for name in ("attn_norm", "ffn_norm")}
    tensors |= {name: normal(*shape) / shape[1] ** 0.5 for name, shape in shapes.items()}
    return {name: tensor.bfloat16() for name, tensor in tensors.items()}


def fastest_attention(tokens: int) -> SDPBackend:
    q, k, v = (heads(normal(tokens, n * HEAD_SIZE, dtype=torch.bfloat16)) for n in (HEADS, KV_HEADS, KV_HEADS))

    def run(backend: SDPBackend) -> None:
        with sdpa_kernel(backend):
            attend(q, k, v)

    backends = {backend.name: backend for backend in (SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION)}
    times = torch_peers.time_interleaved({name: functools.partial(run, each) for name, each in backends.items()}, 3)
    return backends[min(times, key=times.__getitem__)]


def print_kernels(label: str, call: Call, calls: int = 8) -> None:
    """Each kernel's median time, in the order of launch. One that starts early counts from its predecessor's end."""
    sample = torch_peers.graph_sampler(call, calls)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA], acc_events=True) as profile:
        sample()
    events = [event for event in profile.events() if event.device_type.name == "CUDA"]
    events.sort(key=lambda event: event.time_range.end)
    ends = [0, *(event.time_range.end for event in events)]
    times = [event.time_range.end - max(event.time_range.start, end) for event, end in zip(events, ends, strict=False)]
    count = len(events) // (2 * calls)  # A sample replays its graph twice.
    print(f"\n{count} kernels of {label}")
    for index, event in enumerate(events[:count]):
        print(f"{statistics.median(times[index::count]):10.1f} us  {event.name[:100]}")


def main() -> int:
    parser = torch_flags.Parser(__doc__, "--tokens 2048 --kernels")
    parser.add_argument("--tokens", type=int, default=4096)
    parser.add_argument("--kernels", action="store_true", help="also print the time of each side's kernels")
    parser.add_schedules("DIR")
    options = parser.parse_args()
    machine = torch_flags.start_gpu()

    torch.manual_seed(1)
    inputs = random_inputs(options.tokens)
    backend = fastest_attention(options.tokens)
    compiled = torch.compile(layer, fullgraph=True, dynamic=False)

    def peer() -> torch.Tensor:
        with sdpa_kernel(backend):
            return compiled(inputs)

    expected = layer({name: tensor.float() for name, tensor in inputs.items()})
    work = Work(inputs | {"y": torch.empty_like(inputs["x"])}, {"y": expected}, (0.06, 0.02), {PEER: peer})
    calls: dict[str, Call] = {}
    for folder in (None, *options.schedules):
        program = weft.compile(GRAPH, fast_math=True, schedules=folder)
        work.check(program)
        calls[str(folder or "planned")] = functools.partial(program, **work.tensors)

    print(f"{machine} with {backend.name}")
    times = torch_peers.time_interleaved(calls | work.peers, options.rounds)
    theirs = times.pop(PEER)
    for label, ours in times.items():
        columns = f"{options.tokens} tokens  {label:24}{ours * 1e6:10.1f} us  {PEER}{theirs * 1e6:10.1f} us"
        print(f"{columns}{theirs / ours:7.3f}x{torch_peers.verdict(theirs / ours, 1)}", flush=True)
    if options.kernels:
        for label, call in (calls | work.peers).items():
            print_kernels(label, call)
    return 0


if __name__ == "__main__":
    sys.exit(main())
