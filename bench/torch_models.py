"""Checks whole models under torch.compile(backend="weft") against eager PyTorch, and times them beside Inductor."""

import functools
import gc
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch_flags
import torch_work
import transformers
from torch_graphs import time_on_host

Inputs = dict[str, torch.Tensor]
STRICT = {"fallback": False}
SMOL_LM = {
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "vocab_size": 49152,
}


def tokens(batch: int, length: int) -> Inputs:
    return {"input_ids": torch.randint(1000, 20000, (batch, length))}


def padded_tokens(batch: int, length: int) -> Inputs:
    lengths = torch.randint(length // 2, length, (batch, 1))
    return tokens(batch, length) | {"attention_mask": (torch.arange(length) < lengths).long()}


def pixels(batch: int, side: int) -> Inputs:
    return {"pixel_values": torch.randn(batch, 3, side, side)}


def spectrograms(batch: int, frames: int) -> Inputs:
    return {"input_features": torch.randn(batch, 80, frames)}


@dataclass
class Model:
    name: str
    repository: str
    kind: str  # Its class in transformers.
    inputs: Callable[[int, int], Inputs]
    sizes: list[tuple[int, int]]  # The first is timed.

    def load(self, seeded: bool) -> Any:
        kind = getattr(transformers, self.kind)
        config = kind.config_class(**SMOL_LM if self.name == "smollm2" else {})
        model = kind(config) if seeded else kind.from_pretrained(self.repository)
        return (model.encoder if self.name == "whisper" else model).eval()


MODELS = [
    Model("bert", "google-bert/bert-base-uncased", "BertModel", padded_tokens, [(1, 128), (3, 45)]),
    Model("gpt2", "openai-community/gpt2", "GPT2LMHeadModel", tokens, [(1, 128), (2, 37)]),
    Model("vit", "google/vit-base-patch16-224", "ViTForImageClassification", pixels, [(1, 224), (3, 224)]),
    Model("resnet", "microsoft/resnet-50", "ResNetForImageClassification", pixels, [(1, 224), (2, 160)]),
    Model("whisper", "openai/whisper-tiny", "WhisperModel", spectrograms, [(1, 3000), (2, 3000)]),
    Model("smollm2", "HuggingFaceTB/SmolLM2-135M-Instruct", "LlamaForCausalLM", tokens, [(1, 16), (1, 27)]),
]


def runner(case: Model, model: Any, **settings: Any) -> Callable[[Inputs], torch.Tensor]:
    """With no settings it is eager. SmolLM2 generates with a static cache, and gives the logits of every step."""
    forward = functools.partial(type(model).forward, model)
    forward = torch.compile(forward, **settings) if settings else forward

    def run(inputs: Inputs) -> torch.Tensor:
        if case.name == "smollm2":
            model.forward = functools.wraps(type(model).forward.__get__(model))(lambda **given: forward(**given))
            options = {"cache_implementation": "static", "disable_compile": True, "do_sample": False}
            made = model.generate(
                **inputs,
                **options,
                max_new_tokens=8,
                min_new_tokens=8,
                output_logits=True,
                return_dict_in_generate=True,
            )
            result = torch.stack(made.logits)
        else:
            result = forward(**inputs, **{"use_cache": False} if case.name == "gpt2" else {})[0]
        if result.is_cuda:
            torch.cuda.synchronize()
        return result

    return run


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def resident_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(field))


def first_call(call: Callable[[], object], on_gpu: bool) -> tuple[float, int]:
    """Its seconds, and how far the memory in use rose during it and the next few calls, whoever allocated that."""
    gc.collect()
    if on_gpu:
        torch.cuda.empty_cache()
    else:
        Path("/proc/self/clear_refs").write_text("5")  # It resets the peak.
    before = -torch.cuda.mem_get_info()[0] if on_gpu else resident_bytes("VmRSS")
    seconds = seconds_of(call)
    for _ in range(3):
        call()
    # On a GPU both sides keep what they have freed, so the peak is still held.
    return seconds, (-torch.cuda.mem_get_info()[0] if on_gpu else resident_bytes("VmHWM")) - before


def print_kernels(call: Callable[[], object]) -> None:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA], acc_events=True) as profile:
        call()
    for event in sorted(profile.key_averages(), key=lambda event: -event.device_time_total)[:8]:
        print(f"{event.device_time_total:12.0f} us in {event.count:4} launches of {event.key[:90]}")


def run_case(case: Model, flags: Any) -> None:
    torch.manual_seed(1)
    torch.compiler.reset()
    dtype = torch_work.TYPES[flags.type]
    model = case.load(flags.seeded).to(flags.device, dtype)
    sizes = [(flags.batch, case.sizes[0][1]), *case.sizes[1:]]
    samples = [
        {key: x.to(flags.device, dtype if x.is_floating_point() else x.dtype) for key, x in case.inputs(*size).items()}
        for size in sizes
    ]
    mode = {"cuda_graphs": flags.device == "cuda", "fast_math": flags.fast_math}
    sides = {"eager": runner(case, model), "weft": runner(case, model, backend="weft", options=STRICT | mode)}
    if flags.tune:
        tuning = {"tune": flags.tune, "schedules": flags.schedules / case.name}
        sides["tuned"] = runner(case, model, backend="weft", options=STRICT | mode | tuning)
    if not flags.no_peer:
        usual = "reduce-overhead" if flags.device == "cuda" else "default"
        sides["inductor"] = runner(case, model, mode="max-autotune" if flags.tune else usual)
    calls = {side: functools.partial(run, samples[0]) for side, run in sides.items()}
    calls["eager"]()
    runner(case, model, backend="aot_eager")(samples[0])  # What both compilers import is charged to neither.
    tracing = seconds_of(lambda: runner(case, model, backend="eager")(samples[0]))
    weights = sum(x.nbytes for x in model.parameters())
    first = {side: first_call(call, flags.device == "cuda") for side, call in calls.items() if side != "eager"}
    times = time_on_host(dict(calls), flags.rounds)
    columns = [f"{side} {seconds * 1e3:.2f} ms" for side, seconds in times.items()]
    columns += [f"{side}'s first call {seconds - tracing:.1f} s" for side, (seconds, _) in first.items()]
    columns += [f"{side}'s peak {(weights + more) >> 20} MiB" for side, (_, more) in first.items()]
    print(f"{case.name}: {', '.join(columns)}", flush=True)
    if flags.kernels:
        print_kernels(calls["weft"])
    # Another size would be tuned afresh.
    for size, inputs in zip(sizes, samples[:1] if flags.tune else samples, strict=False):
        ours, right = sides["tuned" if flags.tune else "weft"](inputs).float(), sides["eager"](inputs).float()
        error = float((ours - right).norm() / right.norm())
        print(f"  at {size}, the difference from eager is {error:.1e} of its norm", flush=True)
        if not error < (1e-4 if dtype == torch.float32 else 5e-2):
            raise RuntimeError(f"{case.name} is wrong")


def main() -> int:
    parser = torch_flags.Parser(__doc__, "--filter bert --rounds 5")
    parser.add_device()
    parser.add_filter()
    parser.add_argument("--type", choices=torch_work.TYPES, default="f32")
    parser.add_argument("--batch", type=int, default=1, help="of the call that is timed")
    parser.add_argument("--seeded", action="store_true", help="use random weights, and download nothing")
    parser.add_argument("--fast-math", action="store_true", help="give the back end its option fast_math")
    parser.add_argument("--tune", type=float, default=0, help="tune for these seconds too, beside max-autotune")
    parser.add_argument("--schedules", type=Path, default=Path("build/tuned/models"), help="where that tuning is kept")
    parser.add_argument("--no-peer", action="store_true", help="leave Inductor out")
    parser.add_argument("--kernels", action="store_true", help="on a GPU, list the kernels that take the most time")
    flags = parser.parse_args()
    print(torch_flags.start(flags.device, flags.threads))
    torch.set_grad_enabled(False)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.backends.cudnn.allow_tf32 = False
    for case in torch_flags.matching(MODELS, flags.filter):
        run_case(case, flags)
    return 0


if __name__ == "__main__":
    sys.exit(main())
