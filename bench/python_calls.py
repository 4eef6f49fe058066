"""Times `import weft`, and the host's cost of a warm call of a small kernel from Python."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import torch
import torch_flags
import weft

IMPORT_TARGET = 0.2
CALL_TARGET = 5e-6  # Beyond the call in C++.
LAUNCH_TARGET = 0.5  # Of Triton's time.
SIDE = 8


def medians(calls: dict[str, Callable[[], object]], rounds: int, count: int = 500) -> dict[str, float]:
    def sample(call: Callable[[], object]) -> float:
        call()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            call()
        return (time.perf_counter() - start) / count

    turns = [{name: sample(call) for name, call in calls.items()} for _ in range(rounds)]
    return {name: statistics.median(turn[name] for turn in turns) for name in calls}


def report(name: str, seconds: float, limit: float) -> None:
    print(f"{name:44}{seconds * 1e6:10.2f} us  target {limit * 1e6:.2f} {'met' if seconds <= limit else 'MISSED'}")


def time_on_cpu(rounds: int) -> None:
    script = "import time; start = time.perf_counter(); import weft; print(time.perf_counter() - start)"
    imports = [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(rounds)]
    report("import weft", statistics.median(imports), IMPORT_TARGET)
    serial = weft.Schedule("")
    blur, image = weft.compile("blur", serial), torch.rand(SIDE, SIDE)
    array, out = image.numpy(), torch.empty_like(image)
    launch = weft.compare("blur", serial, inputs={"input": array}).data["results"][0]["seconds"]
    print(f"{'a launch in C++':44}{launch * 1e6:10.2f} us")
    calls: dict[str, Callable[[], object]] = {
        "a call on NumPy's arrays": lambda: blur(array),
        "a call on PyTorch's tensors": lambda: blur(image),
        "the same, into a given output": lambda: blur(image, blur_y=out),
    }
    for name, seconds in medians(calls, rounds).items():
        report(name, seconds, launch + CALL_TARGET)


def time_on_gpu(rounds: int) -> None:
    import triton
    import triton.language as tl

    def copy(source, result, count):  # type: ignore[no-untyped-def]  # Triton would evaluate annotations.
        places = tl.arange(0, 64)
        tl.store(result + places, tl.load(source + places, places < count), places < count)

    copy.__globals__["tl"] = tl
    peer = triton.jit(copy)
    blur, image = weft.compile("blur"), torch.rand(SIDE, SIDE, device="cuda")
    out = torch.empty_like(image)
    for name, ours, theirs in (
        ("a launch into a given output", lambda: blur(image, blur_y=out), lambda: peer[1,](image, out, SIDE**2)),
        ("a launch into a new output", lambda: blur(image), lambda: peer[1,](image, torch.empty_like(image), SIDE**2)),
    ):
        times = medians({"weft": ours, "triton": theirs}, rounds)
        report(name, times["weft"], LAUNCH_TARGET * times["triton"])


def main() -> int:
    parser = torch_flags.Parser(__doc__, "--device cuda")
    parser.add_device()
    flags = parser.parse_args()
    print(torch_flags.start(flags.device, flags.threads))
    (time_on_gpu if flags.device == "cuda" else time_on_cpu)(flags.rounds)
    return 0


if __name__ == "__main__":
    sys.exit(main())
