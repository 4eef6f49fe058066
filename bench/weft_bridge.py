"""Calls Weft's kernels on PyTorch's tensors, through the library weft_gpu_bridge."""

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
    bridge.weft_bridge_compile.restype = bridge.weft_bridge_launch.restype = ctypes.c_char_p
    return bridge


def shipped(pipeline: str, name: str) -> Path:
    root = Path(__file__).resolve().parent.parent
    folder = root / "schedules" if (root / "schedules").exists() else root / "share/weft/schedules"
    return folder / pipeline / f"{name}.sched"


def check(message: bytes | None) -> None:
    if message is not None:
        raise RuntimeError(message.decode())


class Kernel:
    def __init__(self, pipeline: str, schedule: Path, element: str) -> None:
        self.handle = ctypes.c_void_p()
        arguments = (pipeline.encode(), os.fsencode(schedule), element.encode(), ctypes.byref(self.handle))
        check(library().weft_bridge_compile(*arguments))

    def __call__(self, tensors: dict[str, torch.Tensor]) -> None:
        """Queues the kernel on PyTorch's current stream."""
        names = {dtype: name for name, dtype in TYPES.items()}
        items = [
            BridgeTensor(name.encode(), names[t.dtype].encode(), t.data_ptr(), t.dim(), tuple(t.shape), t.stride())
            for name, t in tensors.items()
        ]
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        check(library().weft_bridge_launch(self.handle, (BridgeTensor * len(items))(*items), len(items), stream))
