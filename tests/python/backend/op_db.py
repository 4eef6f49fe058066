"""Runs PyTorch's samples of its ops through the back end, and counts those that are right, fall back or are wrong."""

import argparse
import collections
import concurrent.futures
import logging
import multiprocessing
import random
import re
import sys
import warnings

import torch
import weft
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree

# No two runs of these need agree.
UNDEFINED = re.compile(
    "empty|resize_|rand|bernoulli|multinomial|normal|uniform|dropout|rrelu|cauchy|exponential|geometric|lowrank"
)
# Their results' shapes depend on data.
DYNAMIC = re.compile(
    "nonzero$|argwhere|masked_select|unique|combinations|bincount|repeat_interleave|^item|^equal|^allclose|to_sparse"
)
# They may give the place of any of several equal elements.
TIED = re.compile("topk|kthvalue|median")
ORDER = ["no sample", "right", "fallen back", "wrong"]


def entries(device, dtype):
    chosen = [op for op in op_db if op.supports_dtype(dtype, device)]
    return {op.full_name: op for op in chosen if not UNDEFINED.search(op.name) and not DYNAMIC.search(op.name)}


def mapped(function, tree):
    return _pytree.tree_map_only(torch.Tensor, function, tree)


def check_close(actual, expected, call, arguments, dtype):
    """A result may be as far from one in f64 as PyTorch's own is, with a margin."""
    tolerance = 1e-4 if dtype == torch.float32 else 2e-2
    try:
        torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=True)
    except AssertionError as first:
        try:
            wider = _pytree.tree_map(lambda x: torch.float64 if x is dtype else x, arguments)
            precise = call(*mapped(lambda x: x.double() if x.dtype == dtype else x, wider))
        except RuntimeError:
            raise first from None
        for ours, theirs, right in zip(*map(_pytree.tree_leaves, (actual, expected, precise)), strict=True):
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), str(first)
            ours, theirs, right = ours.double(), theirs.double(), right.double()
            margin = 2 * (theirs - right).abs().nan_to_num(0, 0).max() + tolerance * (1 + right.abs())
            is_same = (ours == theirs) | (ours.isnan() & theirs.isnan())
            assert (is_same | ((ours - right).abs() <= margin)).all(), str(first)


def run_sample(op, sample, dtype, dynamic):
    def call(given, args, kwargs):
        return op.op(given, *args, **kwargs)

    def run(backend, **options):
        torch.compiler.reset()
        return torch.compile(call, backend=backend, dynamic=dynamic, **options)(*arguments)

    if TIED.search(op.name) and dtype.itemsize == 2:  # Different bits are different numbers.
        bits = torch.randperm(sample.input.numel(), device=sample.input.device) + 0x3000
        sample.input = bits.to(torch.int16).view(dtype).reshape(sample.input.shape)
    arguments = (sample.input, sample.args, sample.kwargs)
    try:
        expected = call(*arguments)
    except RuntimeError:
        return "no sample", ""
    verdict, reason = "right", ""
    try:
        try:
            actual = run("weft", fullgraph=True, options={"fallback": False})
        except torch._dynamo.exc.TorchDynamoException as error:
            cause = getattr(error, "inner_exception", None)
            verdict, reason = "fallen back", cause.cause if isinstance(cause, weft.Error) else "Dynamo cannot trace it"
            actual = run("weft")
        check_close(actual, expected, call, arguments, dtype)
    except Exception as error:
        try:
            check_close(run("aot_eager"), expected, call, arguments, dtype)
        except Exception:
            return "no sample", ""  # PyTorch's own tracing is at fault.
        return "wrong", f"{sample.summary()}: {error}"
    return verdict, reason


def run_entry(name, device="cpu", dtype=torch.float32, count=2, dynamic=False, seed=1):
    """The worst verdict on a seeded few of its samples, with the reason."""
    logging.getLogger("weft").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    op = entries(device, dtype)[name]
    torch.manual_seed(seed)
    samples = list(op.sample_inputs(device, dtype))
    chosen = random.Random(seed).sample(samples, min(count, len(samples)))
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        verdicts = [("no sample", ""), *(run_sample(op, sample, dtype, dynamic) for sample in chosen)]
    return max(verdicts, key=lambda verdict: ORDER.index(verdict[0]))


def use_one_thread():
    torch.set_num_threads(1)
    weft.set_thread_count(1)


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Example: %(prog)s --device cuda --type bfloat16")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--type", default="float32")
    parser.add_argument("--filter", default="", help="a regular expression for the entries' names")
    parser.add_argument("--samples", type=int, default=2, help="the most for each entry")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--dynamic", action="store_true", help="compile for symbolic sizes")
    parser.add_argument("--jobs", type=int, default=multiprocessing.cpu_count())
    flags = parser.parse_args()
    dtype = getattr(torch, flags.type)
    names = [name for name in entries(flags.device, dtype) if re.search(flags.filter, name)]
    counts = collections.Counter()
    context = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(flags.jobs, context, use_one_thread) as pool:
        settings = (flags.device, dtype, flags.samples, flags.dynamic, flags.seed)
        futures = {pool.submit(run_entry, name, *settings): name for name in names}
        for future in concurrent.futures.as_completed(futures):
            verdict, reason = future.result()
            counts[verdict] += 1
            print(f"{futures[future]}: {verdict}", *reason.split()[:120], flush=True)
    print(dict(counts))
    return int(counts["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
