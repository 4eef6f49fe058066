"""Runs a compiled graph by replaying a CUDA graph."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch

from weft import _native

MOST_RECORDINGS = 32


class Recording:
    """The launches for one set of sizes and one place of the weights. It has its own copy of every other input."""

    def __init__(self, run: Callable[..., Any], inputs: Sequence[Any], copied: list[int]) -> None:
        self._copied = copied
        self._inputs = [value.clone() if i in copied else value for i, value in enumerate(inputs)]
        run(*self._inputs)  # Whatever is loaded or compiled on first use must not happen in a capture.
        _native.release_idle_memory()  # The capture takes scratch memory of its own.
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
            self._outputs = run(*self._inputs)
        self._finished = torch.cuda.Event()

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        self._finished.wait()  # The last replay may have been in another stream.
        if self._copied:
            torch._foreach_copy_([self._inputs[i] for i in self._copied], [inputs[i] for i in self._copied])
        self._graph.replay()
        outputs = [None if output is None else output.clone() for output in self._outputs]
        self._finished.record()
        return outputs


class Replay:
    def __init__(self, run: Callable[..., Any]) -> None:
        self._run = run
        metadata = torch._guards.TracingContext.get().fw_metadata
        self._weights = sorted(metadata.static_input_indices if metadata else ())
        self._others: list[int] | None = None
        self._recordings: dict[tuple[Any, ...], Recording] = {}
        self._lock = threading.Lock()

    def __call__(self, *inputs: Any) -> Any:
        if self._others is None:
            self._others = sorted(set(range(len(inputs))) - set(self._weights))
        others = [(i, inputs[i]) for i in self._others]
        tensors = [(i, value) for i, value in others if isinstance(value, torch.Tensor)]
        if torch.cuda.is_current_stream_capturing() or not all(value.is_cuda for _, value in tensors):
            return self._run(*inputs)
        key = (
            *[inputs[i].data_ptr() for i in self._weights],
            *(value.shape if isinstance(value, torch.Tensor) else value for _, value in others),
        )
        with self._lock:
            if key not in self._recordings:
                if len(self._recordings) == MOST_RECORDINGS:
                    return self._run(*inputs)
                self._recordings[key] = Recording(self._run, inputs, [i for i, _ in tensors])
            return self._recordings[key](inputs)
