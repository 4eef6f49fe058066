"""PyTorch calls a fused GEMM from a bundle, on its own tensors and in its own stream, with no copy.

weft compile gemm_bias_gelu --target cuda --type bf16 -o bundles/gelu
python3 fused_gemm.py bundles/gelu
"""

import ctypes
import json
import sys
from pathlib import Path

import torch
from torch.utils.dlpack import to_dlpack

TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}

capsule_pointer = ctypes.pythonapi.PyCapsule_GetPointer
capsule_pointer.restype = ctypes.c_void_p
capsule_pointer.argtypes = [ctypes.py_object, ctypes.c_char_p]


class Bundle:
    """A bundle whose arguments are all tensors."""

    def __init__(self, folder: Path) -> None:
        self.manifest = json.loads((folder / "manifest.json").read_text())
        name = self.manifest["name"]
        library = ctypes.CDLL(str(folder.resolve() / f"lib{name}.so"))
        self.entry = library[f"{name}_dlpack"]
        self.error = library[f"{name}_error"]
        self.error.restype = ctypes.c_char_p

    def __call__(self, *tensors: torch.Tensor) -> None:
        # A capsule holds a DLManagedTensor, which starts with its DLTensor.
        capsules = [to_dlpack(tensor) for tensor in tensors]
        pointers = [ctypes.c_void_p(capsule_pointer(capsule, b"dltensor")) for capsule in capsules]
        stream = torch.cuda.current_stream().cuda_stream if tensors[0].is_cuda else None
        if self.entry(*pointers, ctypes.c_void_p(stream)) != 0:
            raise RuntimeError(self.error().decode())


def main() -> None:
    gemm_bias_gelu = Bundle(Path(sys.argv[1]))
    target = gemm_bias_gelu.manifest["targets"][0]
    device, dtype = target["device"], TYPES[target["arguments"][0]["type"]]
    a, b, bias, output, pre = (
        torch.randn(shape, device=device, dtype=dtype) / 4
        for shape in ((500, 256), (256, 384), (384,), (500, 384), (500, 384))
    )

    def check() -> None:
        expected = torch.nn.functional.gelu(a.double() @ b.double() + bias.double())
        tolerance = max(torch.finfo(dtype).eps, 1e-5)
        torch.testing.assert_close(output.double(), expected, rtol=tolerance, atol=tolerance)

    gemm_bias_gelu(a, b, bias, output, pre)
    check()
    if device == "cuda":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            gemm_bias_gelu(a, b, bias, output, pre)
        a.neg_()
        graph.replay()
        check()
    print(f"gelu(a @ b + bias) on {device} agrees with PyTorch")


if __name__ == "__main__":
    main()
