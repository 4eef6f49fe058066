"""Times weft-llama on the CPU beside transformers, llama.cpp and the limit that memory sets."""

import argparse
import functools
import inspect
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import llama_command
import torch
import transformers
from llama_command import Run

Side = Callable[[list[int], int], Run]
BENCH = Path(__file__).resolve().parent
PROMPT_TOKENS = 512
DECODE_STEPS = 64
STORY = "Once upon a time, in a village by the sea, there lived an old fisherman who"


class Transformers:
    def __init__(self, model: Path) -> None:
        self.model = transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
        self.cache_name = "cache" if "cache" in inspect.signature(self.model.forward).parameters else "past_key_values"

    def __call__(self, prompt: list[int], count: int) -> Run:
        """A bare loop, which is quicker than generate()."""
        cache = {self.cache_name: transformers.DynamicCache()}

        def step(ids: list[int]) -> int:
            with torch.inference_mode():
                return int(self.model(torch.tensor([ids]), logits_to_keep=1, **cache).logits.argmax())

        start = time.perf_counter()
        tokens = [step(prompt)]
        middle = time.perf_counter()
        while len(tokens) < count:
            tokens.append(step(tokens[-1:]))
        end = time.perf_counter()
        return Run(tokens, {"prompt": len(prompt) / (middle - start), "decode": (count - 1) / (end - middle)})


class LlamaCpp:
    def __init__(self, flags: argparse.Namespace, gguf: Path, widen: bool, flash: bool, kind: str = "") -> None:
        self.command = [flags.llama_cpp, BENCH / "llama_cpp_peer.py"]
        self.request = {"model": str(flags.model), "gguf": str(gguf), "threads": flags.threads}
        self.request |= {"widen": widen, "flash": flash, "kind": kind}
        self.build = ""

    def __call__(self, prompt: list[int], count: int, logits: str = "") -> Run:
        request = json.dumps(self.request | {"prompt": prompt, "count": count, "logits": logits})
        environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        done = subprocess.run(self.command, input=request, capture_output=True, text=True, env=environment, check=False)
        if done.returncode != 0:
            raise SystemExit(f"llama.cpp fails:\n{done.stderr[-2000:]}")
        answer = json.loads(done.stdout)
        self.build = answer["build"]
        return Run(answer["tokens"], answer["speeds"])


def first_token_seconds(command: list[str]) -> float:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        if not process.stdout or not process.stdout.read(1):
            raise SystemExit("weft-llama prints nothing")
        return time.perf_counter() - start


def peak_bytes(command: list[str]) -> int:
    """By GNU time, since a child's own count starts at the size of this process."""
    done = subprocess.run(["time", "-f", "%M", *command], capture_output=True, text=True, check=True)
    return 1024 * int(done.stderr.split()[-1])


def parse_flags(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description, epilog="Example: %(prog)s SmolLM2 --threads 2")
    parser.add_argument("model", type=Path, help="the folder of SmolLM2-135M-Instruct")
    parser.add_argument("--llama-cpp", metavar="PYTHON", help="a Python that has llama-cpp-python and gguf")
    parser.add_argument("--programs", type=Path, default=BENCH.parent / "build" / "bin")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    return parser.parse_args()


def verdict(target: str, met: bool) -> str:
    return f"(target {target}: {'met' if met else 'MISSED'})"


def report(samples: dict[tuple[str, str], list[float]]) -> None:
    medians = {key: statistics.median(values) for key, values in samples.items()}
    for (work, name), values in sorted(samples.items(), key=lambda item: item[0][0]):
        line = f"{work}, {name}: {medians[work, name]:.1f} tokens/s ({min(values):.1f} to {max(values):.1f})"
        ratio, target = medians[work, "Weft"] / medians[work, name], 0.8 if name == "the limit" else 1
        print(line if name == "Weft" else f"{line}; Weft has {ratio:.2f} of it {verdict(str(target), ratio >= target)}")


def main(flags: argparse.Namespace, scratch: Path) -> None:
    torch.set_num_threads(flags.threads)
    transformers.logging.disable_progress_bar()
    program = flags.programs / "weft-llama"
    endless = llama_command.endless_copy(flags.model, scratch / "model")
    weight_bytes = sum(file.stat().st_size for file in flags.model.glob("*.safetensors"))
    sides: dict[str, Side] = {
        "Weft": lambda prompt, count: llama_command.run(program, endless, prompt, count, "--threads", flags.threads),
        "transformers": Transformers(flags.model),
    }
    peer = functools.partial(LlamaCpp, flags)
    llama_cpp = {
        "llama.cpp bf16": peer(scratch / "bf16.gguf", widen=False, flash=False),
        "llama.cpp bf16 flash": peer(scratch / "bf16.gguf", widen=False, flash=True),
        "llama.cpp f32 flash": peer(scratch / "f32.gguf", widen=True, flash=True),
    }
    if flags.llama_cpp:
        sides |= llama_cpp

    story = transformers.AutoTokenizer.from_pretrained(flags.model)(STORY).input_ids
    long = random.Random(1).choices(range(1000, 30000), k=PROMPT_TOKENS - len(story)) + story
    for side in sides.values():
        side(story, 2)

    samples: dict[tuple[str, str], list[float]] = defaultdict(list)
    bandwidth = [flags.programs / "weft_bandwidth_bench", str(weight_bytes), str(flags.threads)]
    for _ in range(flags.rounds):
        samples["decode", "the limit"].append(float(subprocess.check_output(bandwidth)) / weight_bytes)
        for work, prompt, count in [("decode", story, DECODE_STEPS + 1), ("prompt", long, 1)]:
            runs = {name: side(prompt, count) for name, side in sides.items()}
            for name, run in runs.items():
                # llama.cpp rounds its activations and its cache to 16 bits, so its text may part after a while.
                checked = 4 if name in llama_cpp else count
                if run.tokens[:checked] != runs["transformers"].tokens[:checked]:
                    raise SystemExit(f"{work}: {name} gives {run.tokens}, not {runs['transformers'].tokens}")
                samples[work, name].append(run.speeds[work])

    print(f"{flags.threads} threads; transformers {transformers.__version__}, PyTorch {torch.__version__}")
    print(llama_cpp["llama.cpp bf16"].build or "llama.cpp is left out: give --llama-cpp")
    print(f"read bandwidth: {statistics.median(samples['decode', 'the limit']) * weight_bytes / 1e9:.1f} GB/s")
    report(samples)
    weft = [str(program), str(flags.model), "--threads", str(flags.threads)]
    peak = peak_bytes([*weft, "--tokens", str(long), "--max-tokens", str(DECODE_STEPS)])
    share = peak / weight_bytes
    print(f"peak memory: {peak / 1e6:.0f} MB, {share:.2f} of the weights", verdict("1.5", share <= 1.5))
    starts = [first_token_seconds([*weft, "--prompt", STORY, "--max-tokens", "1"]) for _ in range(flags.rounds)]
    seconds = statistics.median(starts)
    print(f"start to first token: {seconds:.2f} s", verdict("1 s", seconds < 1))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(parse_flags(__doc__), Path(temporary))
