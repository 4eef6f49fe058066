"""Runs the programs of an installed Weft that was built with no CUDA Toolkit."""

import json
import shutil
import struct
from pathlib import Path

from projects import CONSUMER, RAMP, SOURCE, run


def write_counting_model(folder: Path, size: int = 16) -> None:
    """A Llama whose layer adds nothing, and whose head answers each token with the next."""

    def shifted_identity(shift: int) -> list[float]:
        return [float(row == (column + shift) % size) for row in range(size) for column in range(size)]

    matrices = [f"self_attn.{name}_proj" for name in "qkvo"] + [f"mlp.{name}_proj" for name in ("gate", "up", "down")]
    weights = {f"model.layers.0.{name}": [0.0] * size**2 for name in matrices}
    weights |= {"model.embed_tokens": shifted_identity(0), "lm_head": shifted_identity(1)}
    for norm in ("norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"):
        weights[f"model.{norm}"] = [1.0] * size
    header, data = {}, b""
    for name, values in weights.items():
        start, data = len(data), data + struct.pack(f"<{len(values)}f", *values)
        shape = [size] if len(values) == size else [size, size]
        header[f"{name}.weight"] = {"dtype": "F32", "shape": shape, "data_offsets": [start, len(data)]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    config = dict.fromkeys(("vocab_size", "hidden_size", "intermediate_size"), size)
    config |= {"num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 32}
    folder.mkdir()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)
    (folder / "config.json").write_text(json.dumps({"model_type": "llama", **config}))


def check(prefix: Path, work: Path) -> None:
    shutil.copytree(CONSUMER, work)
    weft = work / "a link to weft"
    weft.symlink_to(prefix / "bin/weft")

    pipelines = json.loads(run(weft, "list", "--json"))["pipelines"]
    shipped = {
        f"{pipeline['name']}/{schedule['name']}.sched"
        for pipeline in pipelines
        for schedule in pipeline["schedules"]
        if schedule["name"] != "auto"
    }
    assert shipped == {str(file.relative_to(SOURCE / "schedules")) for file in SOURCE.glob("schedules/*/*.sched")}
    run(weft, "compare", "blur", "default", "--size", "37x29")  # It fails unless the result agrees with the reference.

    # A user's generator needs Halide's headers, and an autoscheduler its plug-in.
    run(weft, "export", "ramp_generator.cpp", "--size", "100", "--auto", "Mullapudi2016", "-o", "auto.sched", cwd=work)
    run(weft, "compare", "ramp_generator.cpp", "auto.sched", "--size", "100", cwd=work)

    run(weft, "compile", "ramp_generator.cpp", "-s", "ramp.sched", "-o", "bundle", cwd=work)
    run("cc", "bundle_caller.c", "-Ibundle", "bundle/libramp.a", "-lm", "-o", "caller", cwd=work)
    assert run(work / "caller").split() == RAMP

    # This machine may well have NVRTC, so Weft is sent where there is none.
    check_cuda = ["env", f"WEFT_NVRTC={work / 'libnvrtc.so'}", weft, "check", "--target", "cuda", "--static-only"]
    run(*check_cuda, "blur")
    error = run(*check_cuda, "gemm", "-s", "tensor_core", "--type", "f16", status=2)
    assert "tensor cores need NVRTC" in error, error
    assert "hint: install the CUDA Toolkit" in error, error

    assert "in all" in run(prefix / "bin/weft-layer", "--size", "8x128x64")
    write_counting_model(work / "model")
    answer = run(prefix / "bin/weft-llama", work / "model", "--tokens", "1,2,3", "--max-tokens", "4")
    assert "4,5,6,7" in answer, answer
