"""Gives the library's tuning jobs to a `concurrent.futures.Executor`."""

import functools
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from typing import TypeAlias

from weft import _native
from weft._error import refusal

Share: TypeAlias = Callable[[Sequence[bytes], Callable[[], bool]], Iterator[tuple[int, bytes]]]


def run_job(job: bytes) -> bytes:
    return _native.run_tuning_job(job)


def _results(
    executor: Executor, jobs: Sequence[bytes], is_interrupted: Callable[[], bool]
) -> Iterator[tuple[int, bytes]]:
    """Running a job again is the executor's business. One that it gives up is left out, with a warning."""
    warn = functools.partial(logging.getLogger("weft").warning, "a tuning job is lost: %r")
    waiting: dict[Future[bytes], int] = {}
    try:
        for place, job in enumerate(jobs):
            try:
                waiting[executor.submit(run_job, job)] = place
            except RuntimeError as error:  # It is broken or shut down.
                warn(error)
        while waiting and not is_interrupted():
            for future in wait(waiting, timeout=0.1, return_when=FIRST_COMPLETED).done:
                place = waiting.pop(future)
                if failure := CancelledError() if future.cancelled() else future.exception():
                    warn(failure)
                else:
                    yield place, future.result()
    finally:
        for future in waiting:
            future.cancel()


def share_by(executor: Executor | None) -> Share | None:
    if executor is not None and not isinstance(executor, Executor):
        raise refusal(
            f"the executor is a {type(executor).__name__}, which is no concurrent.futures.Executor",
            "a Dask client gives one by get_executor()",
        )
    return None if executor is None else functools.partial(_results, executor)
