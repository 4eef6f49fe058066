"""Times weft-llama's decoding on a GPU, on seeded weights of real models' shapes, beside the limit that memory sets."""

import argparse
import json
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import llama_command
import torch
from safetensors.torch import save_file
from torch_peers import graph_sampler

SHORT, LONG, STEPS = 16, 8000, 128


@dataclass(frozen=True)
class Model:
    vocabulary: int
    width: int
    ffn: int
    layers: int
    heads: int
    kv_heads: int
    is_tied: bool

    def save(self, folder: Path) -> int:
        """Returns the bytes that one step reads."""
        config = {
            "model_type": "llama",
            "vocab_size": self.vocabulary,
            "hidden_size": self.width,
            "intermediate_size": self.ffn,
            "num_hidden_layers": self.layers,
            "num_attention_heads": self.heads,
            "num_key_value_heads": self.kv_heads,
            "max_position_embeddings": 8192,
            "tie_word_embeddings": self.is_tied,
        }
        (folder / "config.json").write_text(json.dumps(config))
        square, kv = (self.width, self.width), (self.width // self.heads * self.kv_heads, self.width)
        wide, table = (self.ffn, self.width), (self.vocabulary, self.width)
        layer = {f"self_attn.{name}_proj": shape for name, shape in zip("qkvo", [square, kv, kv, square], strict=True)}
        layer |= {"mlp.gate_proj": wide, "mlp.up_proj": wide, "mlp.down_proj": wide[::-1]}
        norms = {"input_layernorm": (self.width,), "post_attention_layernorm": (self.width,)}
        files: list[dict[str, tuple[int, ...]]] = [
            {f"model.layers.{i}.{name}": shape for name, shape in (layer | norms).items()} for i in range(self.layers)
        ]
        files.append(
            {"model.embed_tokens": table, "model.norm": (self.width,)} | ({} if self.is_tied else {"lm_head": table})
        )
        torch.manual_seed(1)
        for number, shapes in enumerate(files):
            weights = {
                f"{name}.weight": torch.empty(shape, device="cuda", dtype=torch.bfloat16).normal_(len(shape) == 1, 0.02)
                for name, shape in shapes.items()
            }
            save_file(weights, folder / f"model-{number}.safetensors")
        stored = sum(torch.Size(shape).numel() for shapes in files for shape in shapes.values())
        return 2 * (stored - (0 if self.is_tied else self.vocabulary * self.width))


MODELS = {
    "SmolLM2-135M": Model(49152, 576, 1536, 30, 9, 3, is_tied=True),
    "Llama-3.2-1B": Model(128256, 2048, 8192, 16, 32, 8, is_tied=True),
    "Llama-3-8B": Model(128256, 4096, 14336, 32, 32, 8, is_tied=False),
}


def read_bandwidth() -> float:
    data = torch.randn(1 << 29, device="cuda")
    sample = graph_sampler(data.sum, 4)
    return int(data.nbytes) / min(sample() for _ in range(5))


def measure(name: str, flags: argparse.Namespace, bandwidth: float, folder: Path) -> None:
    limit = bandwidth / MODELS[name].save(folder)

    def speed(length: int, *more: str, steps: int = STEPS) -> float:
        prompt = list(range(1000, 1000 + length))
        return llama_command.run(flags.program, folder, prompt, steps + 1, "--target", "cuda", *more).speeds["decode"]

    def median(length: int, *more: str) -> float:
        return statistics.median(speed(length, *more) for _ in range(flags.rounds))

    forms = [("--weights", weights) for weights in flags.weights]
    with ThreadPoolExecutor() as pool:  # They compile side by side.
        list(pool.map(lambda more: speed(SHORT, *more, steps=2), [(), *forms]))
    short = median(SHORT)
    print(f"{name}: {short:.0f} tokens/s, {short / limit:.0%} of the limit", flush=True)
    print(f"{name}: {median(LONG) / short:.2f} of that after {LONG} tokens", flush=True)
    for form in forms:
        print(f"{name}: {median(SHORT, *form) / short:.2f} times as fast in {form[1]}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Example: %(prog)s Llama-3.2-1B --weights int4")
    parser.add_argument("models", nargs="*", metavar="MODEL", default=list(MODELS), help=", ".join(MODELS))
    parser.add_argument("--program", default="weft-llama")
    parser.add_argument("--weights", nargs="*", default=["int8", "int4"])
    parser.add_argument("--rounds", type=int, default=3)
    flags = parser.parse_args()
    bandwidth = read_bandwidth()
    print(f"{torch.cuda.get_device_name()}, which reads {bandwidth / 1e12:.2f} TB/s")
    for name in flags.models:
        with tempfile.TemporaryDirectory() as folder:
            measure(name, flags, bandwidth, Path(folder))


if __name__ == "__main__":
    main()
