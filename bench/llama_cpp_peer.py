"""llama.cpp's side of llama_cpu.py and llama_quantised.py, for a Python that has llama-cpp-python and gguf.

It takes a request in JSON on standard input, writes the GGUF file if that is missing, and answers in JSON.
"""

import ctypes
import json
import sys
import time
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy


def write_gguf(model: Path, path: Path, widen: bool) -> None:
    """The model's bf16 weights as they are, or widened to f32. There is no vocabulary, since only ids pass."""
    config = json.loads((model / "config.json").read_text())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half = config["hidden_size"] // config["num_attention_heads"] // 2
    data = (model / "model.safetensors").read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            raise SystemExit(f"{name} is {entry['dtype']}, and this benchmark is of BF16 weights")
        begin, end = entry["data_offsets"]
        bits = numpy.frombuffer(data, numpy.uint16, (end - begin) // 2, start + begin).reshape(entry["shape"])
        if "q_proj" in name or "k_proj" in name:  # llama.cpp's RoPE pairs neighbours, not halves.
            bits = bits.reshape(-1, 2, half, bits.shape[1]).swapaxes(1, 2).reshape(bits.shape)
        new_name = names.get_name(name, try_suffixes=[".weight"])
        if widen or bits.ndim == 1:
            writer.add_tensor(new_name, (bits.astype(numpy.uint32) << 16).view(numpy.float32))
        else:
            writer.add_tensor(new_name, bits, raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantise(wide: Path, path: Path, kind: str) -> None:
    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}")
    if llama_cpp.llama_model_quantize(bytes(wide), bytes(path), ctypes.byref(options)) != 0:
        raise SystemExit("llama_model_quantize fails")


class Peer:
    def __init__(self, path: Path, threads: int, flash: bool) -> None:
        llama_cpp.llama_backend_init()
        model = llama_cpp.llama_model_load_from_file(bytes(path), llama_cpp.llama_model_default_params())
        options = llama_cpp.llama_context_default_params()
        options.n_ctx = 1024
        options.n_threads = options.n_threads_batch = threads
        options.flash_attn_type = int(flash)
        self.context = llama_cpp.llama_init_from_model(model, options)
        self.vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(model))

    def step(self, tokens: list[int]) -> int:
        ids = (ctypes.c_int32 * len(tokens))(*tokens)
        if llama_cpp.llama_decode(self.context, llama_cpp.llama_batch_get_one(ids, len(tokens))) != 0:
            raise SystemExit("llama_decode fails")
        logits = llama_cpp.llama_get_logits_ith(self.context, -1)
        return int(numpy.ctypeslib.as_array(logits, (self.vocabulary,)).argmax())

    def logits(self, tokens: list[int]) -> Any:
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self.context), True)
        ids = (ctypes.c_int32 * len(tokens))(*tokens)
        batch = llama_cpp.llama_batch_get_one(ids, len(tokens))
        batch.logits = (ctypes.c_int8 * len(tokens))(*[1] * len(tokens))
        if llama_cpp.llama_decode(self.context, batch) != 0:
            raise SystemExit("llama_decode fails")
        return numpy.ctypeslib.as_array(llama_cpp.llama_get_logits(self.context), (len(tokens), self.vocabulary))

    def run(self, prompt: list[int], count: int) -> dict[str, Any]:
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self.context), True)
        start = time.perf_counter()
        tokens = [self.step(prompt)]
        middle = time.perf_counter()
        while len(tokens) < count:
            tokens.append(self.step(tokens[-1:]))
        speeds = {"prompt": len(prompt) / (middle - start), "decode": (count - 1) / (time.perf_counter() - middle)}
        return {"tokens": tokens, "speeds": speeds}


def main() -> None:
    request = json.load(sys.stdin)
    path = Path(request["gguf"])
    if not path.exists():
        write_gguf(Path(request["model"]), path, request["widen"])
        if request["kind"]:
            quantise(path.rename(path.with_suffix(".wide")), path, request["kind"])
    peer = Peer(path, request["threads"], request["flash"])
    peer.run(request["prompt"][:32], 3)
    if request["logits"]:
        numpy.save(request["logits"], peer.logits(request["prompt"]))
    build = f"llama-cpp-python {llama_cpp.__version__}, {llama_cpp.llama_print_system_info().decode()}"
    json.dump(peer.run(request["prompt"], request["count"]) | {"build": build}, sys.stdout)


if __name__ == "__main__":
    main()
