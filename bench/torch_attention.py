"""Times Weft's causal attention beside PyTorch's scaled_dot_product_attention, on the CPU or on the GPU."""

import functools
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import torch
import torch_flags
import torch_graphs
import torch_peers
import torch_work
import weft
from torch.nn import attention, functional
from torch_work import Call

Tensors = dict[str, torch.Tensor]
BACKENDS = {"flash": attention.SDPBackend.FLASH_ATTENTION, "cuDNN": attention.SDPBackend.CUDNN_ATTENTION}
TOLERANCES = {"f32": 2**-13, "bf16": 2**-5}  # Of an element's size plus its row's RMS.
CHECKED_ROWS = 256
MEMORY_TARGET_MIB = 100
WARM_SECONDS = 0.22  # OpenMP's threads may spin for 0.2 s after PyTorch's turn, and take a core from the next side.


@dataclass(frozen=True)
class Case:
    device: str
    element: str
    batch: int
    heads: tuple[int, int]  # Of q, and of k and v.
    tokens: tuple[int, int]  # Likewise. There is one query, or one for each key.
    size: int
    targets: dict[str, float] = field(default_factory=dict)  # The least speeds, as multiples of the peers'.
    schedule: str = "flash"

    @property
    def name(self) -> str:
        """With the size as the command's --size takes it."""
        size = (self.batch, self.heads[0], self.tokens[0], self.size, self.heads[1], self.tokens[1])
        return f"{'decode' if self.tokens[0] == 1 else 'prefill'} {'x'.join(map(str, size))} {self.element}"

    def tensors(self) -> Tensors:
        torch.manual_seed(1)
        dtype = torch_work.TYPES[self.element]
        return {
            name: torch.randn(self.batch, self.heads[i], self.tokens[i], self.size, device=self.device, dtype=dtype)
            for name, i in (("q", 0), ("k", 1), ("v", 1), ("output", 0))
        }

    def rate(self, seconds: float) -> str:
        """For decoding, the bytes of k and v; otherwise both products over the half that the mask leaves."""
        elements = self.batch * self.tokens[1] * self.size
        if self.tokens[0] == 1:
            return f"{2 * elements * self.heads[1] * torch_work.TYPES[self.element].itemsize / seconds / 1e9:.0f} GB/s"
        flops = 2 * elements * self.heads[0] * self.tokens[0] / seconds
        return f"{flops / 1e12:.0f} TFLOP/s" if self.device == "cuda" else f"{flops / 1e9:.0f} GFLOP/s"


CASES = [
    *(
        Case("cuda", "bf16", batch, (32, 8), (tokens, tokens), size, {"flash": flash, "cuDNN": 0.85})
        for size, flash in ((128, 1.5), (64, 1.3))
        for batch, tokens in ((4, 2048), (1, 8192))
    ),
    Case("cuda", "bf16", 2, (16, 8), (8192, 8192), 256, {"cuDNN": 0.95}),
    Case("cuda", "bf16", 1, (32, 8), (1, 8192), 128, {"cuDNN": 1.1}),
    Case("cuda", "bf16", 32, (32, 8), (1, 8192), 128),
    Case("cpu", "f32", 1, (8, 8), (2048, 2048), 64, {"flash": 1}, "fastest"),
    Case("cpu", "f32", 1, (9, 3), (512, 512), 64, schedule="fastest"),
    *(Case("cpu", element, 1, (32, 8), (1, 8192), 128, schedule="decode") for element in ("f32", "bf16")),
]
LONG = Case("cpu", "f32", 1, (8, 8), (16384, 16384), 64, schedule="fastest")


def check(case: Case, kernel: weft.Kernel, tensors: Tensors) -> None:
    """Compares the first, the last and some random queries of each head with plain attention in f64."""
    output = tensors["output"].fill_(torch.nan)
    kernel(**tensors)
    queries, keys = case.tokens
    rows = torch.cat([torch.tensor([0, queries - 1]), torch.randint(queries, (CHECKED_ROWS,))]).unique().to(case.device)
    hidden = torch.arange(keys, device=case.device) > rows[:, None] + (keys - queries)
    group = case.heads[0] // case.heads[1]
    wrong = output.isnan().sum()
    for head in range(case.heads[0]):
        k, v = (tensors[name][:, head // group].double() for name in "kv")
        scores = tensors["q"][:, head, rows].double() @ k.mT / case.size**0.5
        right = scores.masked_fill(hidden, -torch.inf).softmax(-1) @ v
        bound = TOLERANCES[case.element] * (right.abs() + right.square().mean(-1, keepdim=True).sqrt())
        wrong += ((output[:, head, rows] - right).abs() > bound).sum()
    if wrong:
        raise RuntimeError(f"{int(wrong)} elements of the output are wrong")


def peers(case: Case, tensors: Tensors) -> dict[str, Call]:
    def run(backend: attention.SDPBackend) -> object:
        # PyTorch's mask puts the first query level with the first key, so a lone query goes without one.
        with attention.sdpa_kernel(backend):
            return functional.scaled_dot_product_attention(
                *(tensors[name] for name in "qkv"), is_causal=case.tokens[0] > 1, enable_gqa=len(set(case.heads)) > 1
            )

    calls: dict[str, Call] = {}
    for name in BACKENDS if case.device == "cuda" else ["flash"]:
        try:
            run(BACKENDS[name])
            calls[name] = functools.partial(run, BACKENDS[name])
        except RuntimeError as error:
            print(f"{case.name}: {name} cannot run: {error}", file=sys.stderr)
    return calls


def run_case(case: Case, kernels: dict[str, weft.Kernel], rounds: int) -> bool:
    """Prints a line for each peer and each schedule, and says whether all were right."""
    tensors = case.tensors()
    ours: dict[str, Call] = {}
    for schedule, kernel in kernels.items():
        try:
            check(case, kernel, tensors)
            ours[schedule] = functools.partial(kernel, **tensors)
        except RuntimeError as error:
            print(f"{case.name}: {schedule}: {error}", file=sys.stderr, flush=True)
    theirs = {f"SDPA {name}": call for name, call in peers(case, tensors).items()}
    if case.device == "cuda":
        times = torch_peers.time_interleaved(theirs | ours, rounds)
    else:
        times = torch_graphs.time_on_host(theirs | ours, rounds, WARM_SECONDS)
    for label, seconds in times.items():
        line = f"{case.name:36}{Path(label).name:28}{seconds * 1e6:10.1f} us {case.rate(seconds):>12}"
        for peer in theirs if label in ours else ():
            speed, name = times[peer] / seconds, peer.removeprefix("SDPA ")
            line += f"  {speed:.3f}x {name}{torch_peers.verdict(speed, case.targets.get(name))}"
        print(line, flush=True)
    return len(ours) == len(kernels)


def status_mib(name: str) -> float:
    return int(Path("/proc/self/status").read_text().split(f"{name}:")[1].split()[0]) / 1024


def measure_memory(schedule: str, kernel: weft.Kernel) -> None:
    """Prints how far the resident size rises in the process's first call, whose arguments are already in memory."""
    tensors = LONG.tensors()
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = status_mib("VmRSS")
    kernel(**tensors)
    extra = status_mib("VmHWM") - before
    check(LONG, kernel, tensors)
    verdict = f"target under {MEMORY_TARGET_MIB} {'met' if extra < MEMORY_TARGET_MIB else 'MISSED'}"
    print(f"{LONG.name:36}{Path(schedule).name:28}{extra:10.1f} MiB beyond its arguments  {verdict}", flush=True)


def compile_all(jobs: set[tuple[str, str]], device: str) -> dict[tuple[str, str], weft.Kernel]:
    """The kernel for each schedule and element type, but for those that are refused."""

    def compile_one(schedule: str, element: str) -> weft.Kernel:
        return torch_work.kernel("attention", schedule, element, device)

    with ThreadPoolExecutor() as pool:
        futures = {job: pool.submit(compile_one, *job) for job in jobs}
    for future in futures.values():
        if future.exception():
            print(future.exception(), file=sys.stderr)
    return {job: future.result() for job, future in futures.items() if not future.exception()}


def main() -> int:
    parser = torch_flags.Parser(__doc__, "--device cuda --rounds 11")
    parser.add_device()
    parser.add_filter()
    parser.add_argument(
        "--schedule", action="extend", nargs="+", metavar="FILE", help="files or shipped names, to time side by side"
    )
    options = parser.parse_args()
    machine = torch_flags.start(options.device, options.threads)

    # The long case comes first, while Weft's pool holds no memory that it could use again.
    cases = torch_flags.matching((case for case in (LONG, *CASES) if case.device == options.device), options.filter)
    jobs = [[(schedule, case.element) for schedule in options.schedule or [case.schedule]] for case in cases]
    wanted = {job for each in jobs for job in each}
    kernels = compile_all(wanted, options.device)
    all_right = len(kernels) == len(wanted)
    print(machine)
    for case, each in zip(cases, jobs, strict=True):
        chosen = {job[0]: kernels[job] for job in each if job in kernels}
        if case is not LONG:
            all_right &= run_case(case, chosen, options.rounds)
        elif chosen:
            measure_memory(*next(iter(chosen.items())))
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
