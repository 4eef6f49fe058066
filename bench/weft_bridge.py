"""Calls Weft's kernels and graphs on PyTorch's tensors, through the library weft_gpu_bridge."""

import ctypes
import functools
import os
from pathlib import Path

import torch

TYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}
MAX_RANK = 4


class BridgeTensor(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("type", ctypes.c_char_p),
        ("data", ctypes.c_void_p),
        ("rank", ctypes.c_int64),
        ("shape", ctypes.c_int64 * MAX_RANK),
        ("strides", ctypes.c_int64 * MAX_RANK),
    )


@functools.cache
def library() -> ctypes.CDLL:
    """The bridge of the GPU pack or of the checkout that holds this script."""
    root = Path(__file__).resolve().parent.parent
    places = [root / "bin/weft_gpu_bridge", root / "build/bin/weft_gpu_bridge"]
    bridge = ctypes.CDLL(str(next((place for place in places if place.exists()), places[-1])))
    for name in ("compile", "launch", "compile_graph", "launch_graph", "run_graph", "set_threads"):
        getattr(bridge, f"weft_bridge_{name}").restype = ctypes.c_char_p
    return bridge


def shipped(pipeline: str, name: str) -> Path:
    root = Path(__file__).resolve().parent.parent
    folder = root / "schedules" if (root / "schedules").exists() else root / "share/weft/schedules"
    return folder / pipeline / f"{name}.sched"


def check(message: bytes | None) -> None:
    if message is not None:
        raise RuntimeError(message.decode())


def describe(tensors: dict[str, torch.Tensor]) -> tuple[ctypes.Array[BridgeTensor], int]:
    names = {dtype: name for name, dtype in TYPES.items()}
    items = [
        BridgeTensor(name.encode(), names[t.dtype].encode(), t.data_ptr(), t.dim(), tuple(t.shape), t.stride())
        for name, t in tensors.items()
    ]
    return (BridgeTensor * len(items))(*items), len(items)


def current_stream() -> ctypes.c_void_p:
    return ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)


def set_threads(threads: int) -> None:
    check(library().weft_bridge_set_threads(threads))


class Kernel:
    def __init__(self, pipeline: str, schedule: Path, element: str, target: str = "cuda") -> None:
        self.handle = ctypes.c_void_p()
        self.on_gpu = target == "cuda"
        arguments = (pipeline.encode(), os.fsencode(schedule), element.encode(), target.encode())
        check(library().weft_bridge_compile(*arguments, ctypes.byref(self.handle)))

    def __call__(self, tensors: dict[str, torch.Tensor]) -> None:
        """Fills the outputs among the tensors; on the GPU, in PyTorch's current stream."""
        stream = current_stream() if self.on_gpu else None
        check(library().weft_bridge_launch(self.handle, *describe(tensors), stream))


class Program:
    """A graph's file, compiled for the device, types and shapes of the inputs."""

    def __init__(
        self,
        file: Path,
        inputs: dict[str, torch.Tensor],
        *,
        fast_math: bool = False,
        schedules: Path | None = None,
    ) -> None:
        self.handle = ctypes.c_void_p()
        self.on_gpu = any(tensor.is_cuda for tensor in inputs.values())
        options = (b"cuda" if self.on_gpu else b"cpu", fast_math, os.fsencode(schedules or ""))
        arguments = (os.fsencode(file), *describe(inputs), *options, ctypes.byref(self.handle))
        check(library().weft_bridge_compile_graph(*arguments))

    def __call__(self, tensors: dict[str, torch.Tensor]) -> None:
        """Fills the outputs among the tensors; on the GPU, in PyTorch's current stream."""
        stream = current_stream() if self.on_gpu else None
        check(library().weft_bridge_launch_graph(self.handle, *describe(tensors), stream))

    def run(self, inputs: dict[str, torch.Tensor]) -> None:
        """Computes into outputs of Weft's own, and drops them."""
        check(library().weft_bridge_run_graph(self.handle, *describe(inputs)))
