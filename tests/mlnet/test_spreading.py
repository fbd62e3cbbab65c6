"""`conform` and `validate` on executors give the report of a local run."""

import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import distributed
import numpy as np
import pytest

import bridge
from bridge import conformance, mlnet
from bridge.conformance.parcels import Parcel
from bridge.engines import executors
from bridge.engines.executors import in_order

CASES = Path(__file__).parents[2] / "testdata" / "cases"


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        yield client


def killer(client):
    """A callback that kills one worker, the first time."""
    client.wait_for_workers(2)
    victims = list(client.run(os.getpid).values())[:1]
    return lambda _: victims and os.kill(victims.pop(), getattr(signal, "SIGKILL", signal.SIGTERM))


def test_conform_outlives_a_killed_worker(client, tmp_path):
    shutil.copytree(CASES, tmp_path, dirs_exist_ok=True)
    (tmp_path / "initializer_bool/test_data_set_0/input_0.pb").write_bytes(b"damaged")
    with conformance.collect([tmp_path]) as cases:
        local = conformance.run(cases, jobs=1)
        spread = conformance.run(cases, executor=client.get_executor(pure=False), on_result=killer(client))
    assert spread == local and local.exit_code == 2


def test_validate_outlives_a_killed_worker(client, trained, monkeypatch):
    monkeypatch.setattr("bridge.validation.chunks.CHUNK_ITEMS", 3 * 1024)
    colours = np.random.default_rng(0).choice(["red", "blue", "unseen"], 40_000, p=[0.5, 0.4999, 0.0001])
    run = partial(mlnet.validate, trained / "key_to_value_unseen/model.zip", {"Colour": colours})
    local = run()
    assert run(executor=client.get_executor(pure=False), on_rows=killer(client)) == local
    assert local.data.most("mismatched", "Out") == (colours == "unseen").sum() > 0


@pytest.mark.parametrize("command", [["conform", CASES / "map_input_int64"], ["validate", "model.zip"]])
def test_the_commands_take_a_scheduler(client, trained, tmp_path, command):
    flags = ["--scheduler", client.scheduler.address, "--json", tmp_path / "r.json"]
    with distributed.get_task_stream(client) as tasks:
        subprocess.run(
            [sys.executable, "-m", "bridge", *command, *flags], cwd=trained / "with_schema", check=True
        )
    assert tasks.data and json.loads((tmp_path / "r.json").read_text())["versions"]["dotnet"]


def test_the_standard_executors_serve_too():
    spawning = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with conformance.collect([CASES], keyword="map") as cases, ThreadPoolExecutor(2) as threads, spawning:
        reports = [conformance.run(cases, ["dotnet"], executor=e) for e in (None, threads, spawning)]
        with pytest.raises(bridge.SetupError, match="a worker failed: BrokenProcessPool"):
            list(in_order(spawning, [partial(os._exit, 1)], 1))
    assert reports[1:] == reports[:1] * 2 and reports[0].exit_code == 0


def test_a_parcel_needs_no_shared_disk():
    case = conformance.CaseFolder("c", CASES / "map_input_int64")
    gone = replace(case, path=Path("/nowhere/c"))
    with replace(Parcel.of(case), case=gone).opened() as folder:
        assert (folder / "model.onnx").read_bytes() == (case.path / "model.onnx").read_bytes()


def test_the_loss_of_the_last_worker_is_an_error_not_a_wait(monkeypatch):
    monkeypatch.setattr(executors, "_WORKER_SECONDS", 0.5)
    settings = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(**settings) as cluster,
        executors.dask_executor(cluster.scheduler_address) as executor,
    ):
        cluster.scale(0)
        cluster.sync(cluster._correct_state)
        with pytest.raises(bridge.SetupError, match="has no workers"):
            list(in_order(executor, [os.getpid], 1))
