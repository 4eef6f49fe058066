"""Checks weft-llama against transformers in f32: check_against_transformers.py FOLDER/OF/PROGRAMS [MODEL_DIR]

With no MODEL_DIR it takes SmolLM2-135M-Instruct from the Hugging Face hub, or from the hub's cache.
"""

import importlib.util
import json
import random
import subprocess
import sys
import tempfile
import unicodedata
from pathlib import Path
from typing import Any

SKIPPED = 77
if not all(importlib.util.find_spec(name) for name in ["torch", "transformers"]):
    print(f"skipped: {sys.executable} lacks PyTorch or transformers; set WEFT_TORCH_PYTHON in CMake")
    sys.exit(SKIPPED)

import huggingface_hub  # noqa: E402
import numpy  # noqa: E402
import tokenizers  # noqa: E402
import torch  # noqa: E402
import transformers  # noqa: E402

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROGRAMS = Path(sys.argv[1])
NEW_TOKENS = 64
TEXTS = [
    "Once upon a time, in a village by the sea,",
    "In 1969, 3.14159 \u00d7 1000000 ≠ ½ + ٣٤ + Ⅷ; it's 12:30, and they'LL owe $1,234.56.",
    "def area(r):\n\tif r <= 0:\r\n        return None  # nothing\n\n\n    return 3.14 * r ** 2\n",
    "Déjà vu: naïve façade, Straße, İstanbul, e\u0301, ǅ, Привет, مرحبا, नमस्ते",
    "日本語のテキスト、中文。한국어 텍스트\u3000全角",
    "🙂 👩\u200d👩\u200d👧 🇯🇵 ❤\ufe0f\U0001d518",
    "  runs   of    spaces \u00a0\u2003 \t \n  \x85\u180e \x04\x1c end     ",
    "<|im_start|>user\nhi<|im_end|> <|im_ <|endoftext|><|endoftext|>",
    " " * 3000 + "a" * 3000,
]
LLAMA_3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# A template that shows every variable, and folders that set those and add tokens in each way that transformers reads.
TEMPLATE = """{% for name in [bos_token, eos_token, unk_token, sep_token, pad_token, image_token] %}
  {% if name is defined %}[{{ name }}]{% endif %}
{% endfor %}
{{ messages | tojson(indent=1) }} {{ tools }} {{ documents }} {{ add_generation_prompt }} {{ strftime_now("%Y") }}
"""
FLAGS = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}
FOLDERS: list[dict[str, Any]] = [
    {},
    {
        "tokenizer_config": {
            "added_tokens_decoder": {"90": {"content": "<b>"}, "80": {"content": "<a>", "special": True}}
        }
    },
    {
        "tokenizer_config": {
            "eos_token": "<b>",
            "added_tokens_decoder": {"1": {"content": "<b>"}, "2": {"content": "é"}},
        }
    },
    {"tokenizer_config": {"added_tokens_decoder": {"0": {"content": "<s>", "special": False}}, "eos_token": "<n>"}},
    {"tokenizer_config": {"pad_token": "<a>", "bos_token": "<b>", "add_bos_token": True, "eos_token": "<n>"}},
    {"tokenizer_config": {"additional_special_tokens": ["<b>", "t", "<n>"], "image_token": "e"}},
    {"tokenizer_config": {"extra_special_tokens": {"image_token": "e"}, "additional_special_tokens": ["<a>"]}},
    {"tokenizer_config": {"sep_token": {"__type": "AddedToken", "content": "<a>", **FLAGS}}},
    {"tokenizer_config": {"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": True, "unk_token": None}},
    {"tokenizer_config": {"tokenizer_class": "LlamaTokenizerFast", "add_prefix_space": True, "add_bos_token": True}},
    {"tokenizer_config": {"bos_token": "<a>"}, "special_tokens_map": {"bos_token": {"content": "<b>", **FLAGS}}},
    {"tokenizer_config": {"added_tokens_decoder": {}}, "special_tokens_map": {"bos_token": "<b>"}},
    {"special_tokens_map": {"additional_special_tokens": ["<a>"], "eos_token": "<b>"}, "added_tokens": {"<b>": 900}},
    {"added_tokens": {"<a>": 901, "<b>": 900}},
]


def run(program: str, *arguments: object, text: str = "") -> str:
    command = [str(PROGRAMS / program), *map(str, arguments)]
    done = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def encode_and_decode(folder: Path, texts: list[str], *flags: str) -> list[tuple[list[int], str]]:
    lines = run("weft_llama_tokenize", folder, *flags, text="".join(text + "\0" for text in texts))
    return [(ids, bytes(printed).decode(errors="replace")) for ids, printed in map(json.loads, lines.splitlines())]


def encode(folder: Path, texts: list[str], *flags: str) -> list[list[int]]:
    return [ids for ids, _ in encode_and_decode(folder, texts, *flags)]


def load_tokenizer(model: Path) -> Any:
    """tokenizer.json as it is. Since transformers 5, AutoTokenizer would drop the file's Digits step."""
    return transformers.PreTrainedTokenizerFast.from_pretrained(model)


def mixed_texts() -> list[str]:
    """Seeded mixes of pieces of TEXTS, and of characters that every Unicode version since 3.2 has."""
    draw = random.Random(1)
    old = [chr(code) for code in range(1, 0x20000) if unicodedata.ucd_3_2_0.category(chr(code)) not in ("Cn", "Cs")]

    def piece() -> str:
        text = draw.choice(TEXTS[:-1])
        start = draw.randrange(len(text))
        return draw.choice(old) if draw.random() < 0.3 else text[start : start + draw.randint(1, 14)]

    return ["".join(piece() for _ in range(draw.randint(1, 12))) for _ in range(3000)]


def check_tokenizers(model: Path, scratch: Path) -> None:
    texts = TEXTS + mixed_texts()
    peer = load_tokenizer(model)
    assert encode(model, TEXTS) == peer(TEXTS).input_ids
    for text, ids in zip(TEXTS, encode(model, TEXTS, "--chat"), strict=True):
        chat = peer.apply_chat_template([{"role": "user", "content": text}], add_generation_prompt=True, tokenize=False)
        assert ids == peer(chat).input_ids, text

    # The same vocabulary in the other kinds of file, saved by today's library.
    steps = tokenizers.pre_tokenizers
    for kind in ["SmolLM2", "GPT-2", "Llama 3"]:
        tokenizer = tokenizers.Tokenizer.from_file(str(model / "tokenizer.json"))
        if kind == "GPT-2":
            tokenizer.pre_tokenizer = steps.ByteLevel(add_prefix_space=True)
        if kind == "Llama 3":
            words = steps.Split(tokenizers.Regex(LLAMA_3_WORDS), "isolated")
            tokenizer.pre_tokenizer = steps.Sequence([words, steps.ByteLevel(add_prefix_space=False, use_regex=False)])
            tokenizer.model.ignore_merges = True
            tokenizer.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
        tokenizer.save(str(scratch / "tokenizer.json"))
        for text, ids in zip(texts, encode(scratch, texts), strict=True):
            assert ids == tokenizer.encode(text).ids, (kind, text)
        print(f"{kind}'s kind of tokenizer: the same ids on {len(texts)} texts")


def check_folders(scratch: Path) -> None:
    """Each of FOLDERS, around a small tokenizer of bytes, against AutoTokenizer."""
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    small = tokenizers.Tokenizer(tokenizers.models.BPE({letter: id for id, letter in enumerate(letters)}, []))
    small.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    small.decoder = tokenizers.decoders.ByteLevel()
    small.add_special_tokens(["<s>"])
    small.add_tokens(["<n>"])
    text = "the <a><b> <s><n><|endoftext|> café"
    for index, files in enumerate(FOLDERS):
        folder = scratch / f"folder{index}"
        folder.mkdir()
        small.save(str(folder / "tokenizer.json"))
        (folder / "chat_template.jinja").write_text(TEMPLATE)
        for name, content in {"config": {"model_type": "llama"}, **files}.items():
            (folder / f"{name}.json").write_text(json.dumps(content))
        peer = transformers.AutoTokenizer.from_pretrained(folder)
        ids = peer(text).input_ids
        expected = (ids, peer.decode(ids, skip_special_tokens=True))
        assert encode_and_decode(folder, [text]) == [expected], (files, expected)
        chat = peer.apply_chat_template([{"role": "user", "content": text}], add_generation_prompt=True)
        assert encode(folder, [text], "--chat") == [chat.input_ids], (files, peer.decode(chat.input_ids))
    print(f"the same ids, text and chat from {len(FOLDERS)} folders")


def check_logits(folder: Path, peer: Any, ids: list[int], scratch: Path) -> None:
    file = scratch / "logits.npy"
    run("weft-llama", folder, "--tokens", ids, "--type", "f32", "--max-tokens", 0, "--logits", file)
    expected = peer(torch.tensor([ids])).logits[0].numpy()
    error = numpy.abs(numpy.load(file) - expected).max() / numpy.ptp(expected)
    print(f"{len(ids)} tokens, {peer.config.num_hidden_layers} layers: the logits differ by {error:.1e} of their range")
    assert error < 1e-3


def check_model(model: Path, scratch: Path) -> None:
    peer = transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    tokenizer = load_tokenizer(model)
    for text in [TEXTS[0], " ".join(TEXTS[:-1] * 3)]:
        check_logits(model, peer, tokenizer(text).input_ids, scratch)

    # With no tokenizer, weft-llama prints the ids themselves.
    bare = scratch / "bare"
    bare.mkdir()
    for name in ["config.json", "model.safetensors"]:
        (bare / name).symlink_to((model / name).resolve())
    for text in [TEXTS[0], TEXTS[2]]:
        ids = tokenizer(text).input_ids
        expected = peer.generate(torch.tensor([ids]), max_new_tokens=NEW_TOKENS, do_sample=False)[
            0, len(ids) :
        ].tolist()
        assert len(expected) == NEW_TOKENS
        flags = ["--type", "f32", "--max-tokens", NEW_TOKENS]
        assert run("weft-llama", bare, "--tokens", ids, *flags) == ",".join(map(str, expected))
        assert run("weft-llama", model, "--prompt", text, *flags) == tokenizer.decode(expected)
        print(f"the same {NEW_TOKENS} greedy tokens after {text!r}")

    ids = tokenizer(TEXTS[0]).input_ids
    rules = {"repetition_penalty": 1.3, "suppress_tokens": tokenizer(" there a").input_ids}
    (bare / "generation_config.json").write_text(json.dumps(rules))
    expected = peer.generate(torch.tensor([ids]), max_new_tokens=NEW_TOKENS, **rules)[0, len(ids) :].tolist()
    assert run("weft-llama", bare, "--tokens", ids, *flags) == ",".join(map(str, expected))


def check_saved_model(scratch: Path) -> None:
    """What SmolLM2 lacks, as transformers saves it: llama3 scaling, head_dim, a head of its own, and shards."""
    band = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}
    config = transformers.LlamaConfig(
        vocab_size=301,
        hidden_size=48,
        intermediate_size=72,
        num_hidden_layers=2,
        num_attention_heads=6,
        num_key_value_heads=1,
        head_dim=24,
        initializer_range=0.2,
        rope_parameters={"rope_type": "llama3", "rope_theta": 5000.0, **band},
    )
    torch.manual_seed(1)
    peer = transformers.LlamaForCausalLM(config).eval()
    peer.save_pretrained(scratch / "llama3", max_shard_size="100KB")
    check_logits(scratch / "llama3", peer, torch.randint(301, (150,)).tolist(), scratch)

    # A config that ties the embeddings, beside a head that differs from them.
    file = scratch / "llama3/config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"tie_word_embeddings": True}))
    check_logits(file.parent, transformers.AutoModelForCausalLM.from_pretrained(file.parent), [5, 7, 9], scratch)


def main() -> None:
    transformers.logging.disable_progress_bar()
    try:
        files = ["*.json", "*.safetensors"]
        model = Path(sys.argv[2] if sys.argv[2:] else huggingface_hub.snapshot_download(MODEL, allow_patterns=files))
    except OSError as error:
        print(f"skipped: cannot download {MODEL}: {error}")
        sys.exit(SKIPPED)
    with tempfile.TemporaryDirectory() as scratch, torch.inference_mode():
        check_tokenizers(model, Path(scratch))
        check_folders(Path(scratch))
        check_model(model, Path(scratch))
        check_saved_model(Path(scratch))


if __name__ == "__main__":
    main()
