"""Measures weft-llama's quantised weights on the CPU beside llama.cpp's: their perplexity, speed and memory."""

import argparse
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics

import llama_command
import numpy
import torch
import transformers
from llama_cpu import DECODE_STEPS, PROMPT_TOKENS, LlamaCpp, parse_flags, peak_bytes, verdict

KINDS = {"int8": "Q8_0", "int4": "Q4_0"}
TARGETS = {"decode": 1.5, "prompt": 1.2}
PASSAGES = 12


def passages_for(model: Path) -> list[list[int]]:
    """The starts of the longest chapters of Python's language reference, which every Python has."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    chapters = sorted(topics.values(), key=len)[-PASSAGES:]
    return [tokenizer(" ".join(text[:8000].split())).input_ids[:PROMPT_TOKENS] for text in chapters]


def perplexity(write_logits: Callable[[list[int], str], object], passages: list[list[int]], file: Path) -> float:
    losses = []
    for tokens in passages:
        write_logits(tokens, str(file))
        logits = torch.from_numpy(numpy.load(file))
        losses.append(torch.nn.functional.cross_entropy(logits[:-1], torch.tensor(tokens[1:])))
    return float(torch.stack(losses).mean().exp())


def measure(flags: argparse.Namespace, weights: str, passages: list[list[int]], scratch: Path) -> None:
    program, model, kind = flags.programs / "weft-llama", scratch / "model", KINDS[weights]
    options = ["--threads", str(flags.threads), "--weights", weights]

    def weft(prompt: list[int], count: int, *more: str) -> llama_command.Run:
        return llama_command.run(program, model, prompt, count, *options, *more)

    peers = [LlamaCpp(flags, scratch / f"{kind}.gguf", widen=False, flash=flash, kind=kind) for flash in (False, True)]
    ours = perplexity(lambda tokens, file: weft(tokens, 1, "--logits", file), passages, scratch / "logits.npy")
    theirs = perplexity(lambda tokens, file: peers[0](tokens, 1, file), passages, scratch / "logits.npy")
    print(f"{weights}: perplexity {ours:.3f}, and {theirs:.3f} in {kind}", verdict("2% more", ours <= 1.02 * theirs))

    for work, prompt, count in [("decode", passages[0][:18], DECODE_STEPS + 1), ("prompt", passages[0], 1)]:
        speeds: dict[int, list[float]] = defaultdict(list)
        for _ in range(flags.rounds):
            for side, run in enumerate([weft(prompt, count), *(peer(prompt, count) for peer in peers)]):
                speeds[side].append(run.speeds[work])
        own, *others = map(statistics.median, speeds.values())
        ratio = own / max(others)
        print(
            f"{weights}, {work}: {own:.0f} tokens/s, and {max(others):.0f} in {kind}; {ratio:.2f} times",
            verdict(str(TARGETS[work]), ratio >= TARGETS[work]),
        )
    peak = peak_bytes([str(program), str(model), *options, "--tokens", str(passages[0][:18]), "--max-tokens", "8"])
    size = (scratch / f"{kind}.gguf").stat().st_size
    print(f"{weights}: peak memory {peak / 1e6:.0f} MB, and {kind} has {size / 1e6:.0f} MB of weights")


def main(flags: argparse.Namespace, scratch: Path) -> None:
    if not flags.llama_cpp:
        raise SystemExit("give --llama-cpp")
    llama_command.endless_copy(flags.model, scratch / "model")
    passages = passages_for(flags.model)
    for weights in KINDS:
        measure(flags, weights, passages, scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(parse_flags(__doc__), Path(temporary))
