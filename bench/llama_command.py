"""Runs weft-llama on token ids, and reads what it reports."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Run:
    tokens: list[int]
    speeds: dict[str, float]  # Tokens a second, of "prompt" and of "decode".


def endless_copy(model: Path, folder: Path) -> Path:
    """The model with no tokenizer and no end token, so that weft-llama prints as many ids as it is asked for."""
    folder.mkdir()
    config = json.loads((model / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"eos_token_id": None}))
    for file in model.glob("*.safetensors"):
        (folder / file.name).symlink_to(file.resolve())
    return folder


def run(program: Path | str, model: Path, prompt: list[int], count: int, *flags: object) -> Run:
    command = [program, model, "--tokens", prompt, "--max-tokens", count, *flags]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"weft-llama exits with {done.returncode}:\n{done.stderr}")
    speeds = re.findall(r"^(\w+): .* ([\d.]+) tokens/s$", done.stderr, re.MULTILINE)
    return Run(json.loads(f"[{done.stdout}]"), {work: float(speed) for work, speed in speeds})
