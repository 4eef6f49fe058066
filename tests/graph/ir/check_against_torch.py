"""Checks the graph interpreter against PyTorch: check_against_torch.py PATH/TO/weft_graph_interpret

Each op is tried in every type but u16, u32 and u64, for which PyTorch has few ops.
It must agree with PyTorch in those that it takes, and refuse the others.
"""

import importlib.util
import json
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

SKIPPED = 77
if importlib.util.find_spec("torch") is None:
    print(f"skipped: {sys.executable} has no PyTorch; set WEFT_TORCH_PYTHON in CMake")
    sys.exit(SKIPPED)

sys.dont_write_bytecode = True

import torch  # noqa: E402
from torch_cases import TYPES, Case, all_cases  # noqa: E402

FILE_TYPES = {dtype: name.upper() for name, dtype in TYPES.items()}
TOLERANCES = {torch.float64: 1e-13, torch.float32: 4e-6, torch.float16: 2e-3, torch.bfloat16: 1.6e-2}


def write_tensors(path: Path, tensors: dict[str, torch.Tensor]) -> None:
    header: dict[str, Any] = {}
    data = b""
    for name, tensor in tensors.items():
        raw = bytes(tensor.contiguous().reshape(-1).view(torch.uint8).tolist())
        offsets = [len(data), len(data) + len(raw)]
        header[name] = {"dtype": FILE_TYPES[tensor.dtype], "shape": list(tensor.shape), "data_offsets": offsets}
        data += raw
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def read_tensors(path: Path) -> dict[str, torch.Tensor]:
    data = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", data)[0]
    tensors = {}
    for name, entry in json.loads(data[8:start]).items():
        begin, end = entry["data_offsets"]
        raw = bytearray(data[start + begin : start + end])
        tensors[name] = torch.frombuffer(raw, dtype=TYPES[entry["dtype"].lower()]).reshape(entry["shape"])
    return tensors


def write_case(path: Path, case: Case) -> None:
    inputs = {f"x{i}": tensor for i, tensor in enumerate(case.inputs)}
    outputs = [f"y{i}" for i in range(len(case.expected) or 1)]
    node = {"op": case.op, "inputs": list(inputs), "outputs": outputs, "attrs": case.attrs}
    path.write_text(json.dumps({"version": 1, "inputs": list(inputs), "outputs": outputs, "nodes": [node]}))
    write_tensors(path.with_suffix(".in.safetensors"), inputs)


def difference(actual: torch.Tensor, expected: torch.Tensor, exact: bool) -> str | None:
    if actual.dtype != expected.dtype or actual.shape != expected.shape:
        return f"got {actual.dtype}{list(actual.shape)} for {expected.dtype}{list(expected.shape)}"
    a, b = actual.double().flatten(), expected.double().flatten()
    if not expected.is_floating_point():
        a, b = actual.flatten(), expected.flatten()
        agrees = a == b
    elif exact:
        agrees = ((a == b) & (a.signbit() == b.signbit())) | (a.isnan() & b.isnan())
    else:
        tolerance = TOLERANCES[expected.dtype]
        agrees = torch.isclose(a, b, rtol=tolerance, atol=tolerance, equal_nan=True)
    if agrees.all():
        return None
    i = int((~agrees).nonzero()[0])
    return f"element {i} is {a[i].item()}, and PyTorch gives {b[i].item()}"


def failure(path: Path, case: Case) -> str | None:
    error = path.with_suffix(".error")
    if error.exists():
        message = error.read_text()
        return None if not case.expected and f"node y0 ({case.op})" in message else message
    if not case.expected:
        return "it should have been refused"
    outputs = read_tensors(path.with_suffix(".out.safetensors"))
    differences = (difference(outputs[f"y{i}"], tensor, case.exact) for i, tensor in enumerate(case.expected))
    return next(filter(None, differences), None)


def main(driver: str) -> int:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    # oneDNN's gelu takes an infinity to NaN, unlike PyTorch's own.
    torch.backends.mkldnn.enabled = False
    cases = list(all_cases())
    ops = set(subprocess.run([driver], check=True, capture_output=True, text=True).stdout.split())
    failures = [f"{op} has no case" for op in sorted(ops - {case.op for case in cases if case.expected})]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{i}.json") for i in range(len(cases))]
        for path, case in zip(paths, cases, strict=True):
            write_case(path, case)
        subprocess.run([driver, folder], check=True)
        for path, case in zip(paths, cases, strict=True):
            if reason := failure(path, case):
                operands = ", ".join(f"{FILE_TYPES[x.dtype].lower()}{list(x.shape)}" for x in case.inputs)
                failures.append(f"{case.op}({operands}) {case.attrs}: {reason}")
    summary = f"{len(cases)} cases of {len(ops)} ops against PyTorch {torch.__version__}: {len(failures)} failed"
    print(*failures, summary, sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
