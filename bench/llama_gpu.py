"""Checks weft-llama on a GPU against transformers in f32, on SmolLM2-135M's shape with seeded weights."""

import argparse
import functools
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import llama_command
import numpy
import torch
import transformers

SHAPE = {
    "vocab_size": 49152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "max_position_embeddings": 8192,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100000.0,
    "tie_word_embeddings": True,
}
TOLERANCES = {"f32": 1e-3, "bf16": 5e-2}  # Of the logits' range.
CHECKED_PROMPT, CHECKED_TOKENS = 530, 540  # The prompt takes two steps, and the caches must grow.
SHORT_PROMPT = 16


def seeded_model(folder: Path, device: str) -> Any:
    """Saves bf16 weights, and returns the same in f32. They are large enough that attention picks its keys."""
    torch.manual_seed(1)
    with torch.device(device):
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**SHAPE, initializer_range=0.04))
    for weight in model.parameters():
        if weight.ndim == 1:
            weight.normal_(1, 0.2)
        weight.copy_(weight.bfloat16())
    model.save_pretrained(folder, state_dict={name: weight.bfloat16() for name, weight in model.named_parameters()})
    return model.eval()


def check(peer: Any, element: str, prompt: list[int], tokens: list[int], logits: Path) -> bool:
    """The peer reads Weft's own tokens, so that one near tie does not hide all that follows it."""
    expected = peer(torch.tensor([prompt + tokens[:-1]], device=peer.device)).logits[0].cpu()
    scale = expected.max() - expected.min()
    error = float((torch.from_numpy(numpy.load(logits)) - expected[: len(prompt)]).abs().max() / scale)
    rows = expected[len(prompt) - 1 :]
    shortfalls = (rows.amax(1) - rows[range(len(tokens)), tokens]) / scale
    print(
        f"{element}: the logits differ by {error:.1e} of their range; {int((shortfalls == 0).sum())} of {len(tokens)} "
        f"greedy tokens ({len(set(tokens))} distinct) are the peer's, and the worst is {shortfalls.max():.1e} short"
    )
    return (
        error < TOLERANCES[element] and bool(shortfalls.max() < TOLERANCES[element]) and len(tokens) == CHECKED_TOKENS
    )


def main(scratch: Path) -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Example: %(prog)s --program build/bin/weft-llama")
    parser.add_argument("--program", default="weft-llama")
    parser.add_argument("--target", default="cuda")
    flags = parser.parse_args()

    print(torch.cuda.get_device_name() if flags.target == "cuda" else flags.target)
    transformers.logging.disable_progress_bar()
    peer = seeded_model(scratch / "saved", "cuda" if flags.target == "cuda" else "cpu")
    run = functools.partial(
        llama_command.run, flags.program, llama_command.endless_copy(scratch / "saved", scratch / "m")
    )
    prompt = torch.randint(peer.config.vocab_size, (CHECKED_PROMPT,)).tolist()
    target = ["--target", flags.target]
    with ThreadPoolExecutor() as pool:  # The three compile side by side.
        checked = {
            element: pool.submit(
                run, prompt, CHECKED_TOKENS, *target, "--type", element, "--logits", scratch / f"{element}.npy"
            )
            for element in TOLERANCES
        }
        greedy = run(prompt[:SHORT_PROMPT], 16, *target)
    agree = [check(peer, name, prompt, job.result().tokens, scratch / f"{name}.npy") for name, job in checked.items()]

    coldest = run(prompt[:SHORT_PROMPT], 16, *target, "--temperature", 1e-9)
    agree.append(coldest.tokens == greedy.tokens)
    print(f"sampling near temperature 0 {'is' if agree[-1] else 'is NOT'} greedy")
    return 0 if all(agree) else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, torch.no_grad():
        sys.exit(main(Path(temporary)))
