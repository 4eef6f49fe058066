import json
import logging
import os
import signal
import time
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import numpy as np
import pytest
import torch
import weft

GRAPH = {
    "version": 1,
    "inputs": ["x"],
    "outputs": ["a", "b"],
    "shapes": {"x": ["rows", 96]},
    "nodes": [
        {"op": "transpose", "inputs": ["x"], "outputs": ["t"], "attrs": {"perm": [1, 0]}},
        {"op": "relu", "inputs": ["t"], "outputs": ["a"]},
        {"op": "softmax", "inputs": ["x"], "outputs": ["b"]},
    ],
}


@pytest.fixture
def graph(tmp_path):
    (tmp_path / "graph.json").write_text(json.dumps(GRAPH))
    return tmp_path / "graph.json"


def assert_blurs(schedule):
    image = np.random.default_rng(1).random((37, 53), np.float32)
    padded = np.pad(image, 1, "edge")
    expected = sum(padded[y : y + 37, x : x + 53] for y in range(3) for x in range(3)) / 9
    np.testing.assert_allclose(weft.compile("blur", schedule)(image), expected, rtol=1e-5)


def test_a_tuned_schedule_compiles():
    result = weft.tune("blur", "strips", budget=3, size="256x256")
    assert result.text.startswith("// Tuned for blur")
    assert_blurs(result.schedule)


def test_an_executor_shares_out_sizes_and_keeps_the_pins():
    pins = "blur_x.compute_root();"
    with ThreadPoolExecutor(2) as executor:
        result = weft.tune("blur", pins=weft.Schedule(pins), sizes=["64x48", (512, 512)], budget=12, executor=executor)
    assert result.text.startswith("// Tuned for blur at 64x48, 512x512 ")
    assert pins in result.text
    assert list(result.by_hardware.values()) == [result.text]
    assert_blurs(result.schedule)


class Losing(Executor):
    def submit(self, *_):
        future = Future()
        future.set_exception(ConnectionError("the worker has gone"))
        return future


def test_losing_every_job_is_an_error(caplog):
    with caplog.at_level(logging.WARNING, "weft"), pytest.raises(weft.Error, match="each was lost"):
        weft.tune("blur", size="64x64", executor=Losing())
    assert "the worker has gone" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"sizes": "64x64"}, "takes a list"),
        ({"sizes": ["64x64"], "size": "8x8"}, "in place of size="),
        ({"executor": 3}, "no concurrent.futures.Executor"),
        ({"executor": Losing(), "log": "log"}, "a log is for"),
        ({"schedules": "folder"}, "for a graph"),
        ({"schedule": "strips", "pins": "root"}, "one or the other"),
    ],
)
def test_mistakes_are_refused(arguments, reason):
    with pytest.raises(weft.Error, match=reason):
        weft.tune("blur", **arguments)


def test_a_cluster_outlives_a_worker_that_is_killed(graph, tmp_path):
    from distributed import Client, LocalCluster

    def kill_a_searching_worker(client):
        seen = set()
        while len(seen) < 2:  # The first job only times the kernels.
            running = client.run(lambda dask_worker: (os.getpid(), [t.key for t in dask_worker.state.executing]))
            for pid, keys in running.values():
                if set(keys) - seen:
                    victim = pid
                    seen.update(keys)
            time.sleep(0.05)
        os.kill(victim, signal.SIGKILL)

    settings = {"schedules": tmp_path / "tuned", "params": {"rows": 300}, "budget": 14}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor() as pool,
    ):
        killing = pool.submit(kill_a_searching_worker, client)
        result = weft.tune(graph, executor=client.get_executor(), **settings)
        killing.result(timeout=0)
    assert {kernel["status"] for kernel in result.data["kernels"]} <= {"tuned", "planned"}
    assert sum(kernel["candidates"] for kernel in result.data["kernels"]) > 0
    again = weft.tune(graph, executor=Losing(), **settings)
    assert {kernel["status"] for kernel in again.data["kernels"]} == {"kept"}
    x = torch.randn(37, 96)
    a, b = weft.compile(graph, schedules=settings["schedules"])(x)
    torch.testing.assert_close((a, b), (x.t().relu(), x.softmax(-1)))


@torch.no_grad()
def test_the_back_end_tunes_once(device, tmp_path):
    model = torch.nn.Sequential(torch.nn.Linear(64, 96), torch.nn.GELU(), torch.nn.LayerNorm(96)).to(device)
    x = torch.randn(33, 64, device=device)

    def tuned_files(**options):
        torch.compiler.reset()
        fast = torch.compile(model, backend="weft", options={"schedules": tmp_path, "tune": 10, **options})
        torch.testing.assert_close(fast(x), model(x), rtol=1e-4, atol=1e-4)
        return {file.name: file.read_text() for file in tmp_path.glob("*.sched")}

    files = tuned_files()
    assert files
    assert all(text.startswith(("// Tuned for ", "// The tuner has left ")) for text in files.values())
    assert tuned_files(executor=Losing()) == files
