"""Which devices each process takes, with the scheduler's variables and the devices made up."""

import contextlib
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest import mock

import pytest

import jbgs
from jbgs.evaluation import cluster

SRUN = {"SLURM_STEP_NODELIST": "n[1-2]", "SLURM_STEP_NUM_NODES": 2}


@pytest.fixture(autouse=True)
def four_gpus(monkeypatch):
    monkeypatch.setattr(cluster.jax, "local_devices", lambda: [SimpleNamespace(id=i, platform="gpu") for i in range(4)])
    with mock.patch.dict(os.environ, clear=True):
        yield


def share(worker):
    return worker.rank, worker.processes, [device.id for device in worker.devices]


def task(tasks, rank, local, **more):
    return SRUN | {"SLURM_NTASKS": tasks, "SLURM_PROCID": rank, "SLURM_LOCALID": local} | more


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (task(2, 1, 0), (1, 2, [0, 1, 2, 3])),
        (task(8, 6, 2), (6, 8, [2])),
        (task(4, 3, 1, SLURM_GTIDS="2,3"), (3, 4, [1, 3])),
        (task(3, 2, 0, SLURM_GTIDS="2"), (2, 3, [0, 1, 2, 3])),
        (task(12, 5, 5), (5, 12, [1])),
        (task(4, 1, 1, SLURM_GPUS_PER_TASK="h100:4"), (1, 4, [0, 1, 2, 3])),
        (task(4, 1, 1, SLURM_GPUS_ON_NODE=8), (1, 4, [0, 1, 2, 3])),
        (
            {f"OMPI_COMM_WORLD_{x}": n for x, n in dict(RANK=2, SIZE=4, LOCAL_RANK=0, LOCAL_SIZE=2).items()},
            (2, 4, [0, 2]),
        ),
    ],
)
def test_tasks_divide_their_nodes_devices(variables, expected):
    os.environ |= {name: str(value) for name, value in variables.items()}
    assert share(cluster.launched()) == expected


def test_a_batch_script_without_srun_does_not_silently_take_a_part():
    os.environ |= {"SLURM_NTASKS": "4", "SLURM_PROCID": "0", "SLURM_LOCALID": "0"}
    with pytest.raises(jbgs.InputError, match="srun"):
        cluster.launched()


def test_processes_started_by_hand_find_out_which_share_a_host(tmp_path, monkeypatch):
    here, all_have_theirs = threading.local(), threading.Barrier(3, timeout=20)
    monkeypatch.setattr(cluster.socket, "gethostname", lambda: here.host)

    def process(rank):
        here.host = "aba"[rank]
        with cluster.by_hand(rank, 3, tmp_path, print) as worker:
            all_have_theirs.wait()
            return share(worker)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(process, range(3))) == [(0, 3, [0, 2]), (1, 3, [0, 1, 2, 3]), (2, 3, [1, 3])]


def test_a_process_goes_on_when_the_others_never_start(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "WAIT_SECONDS", 0.1)
    with cluster.by_hand(1, 2, tmp_path, print) as worker:
        assert share(worker) == (1, 2, [0, 1, 2, 3])
    with pytest.raises(jbgs.InputError, match="from 0 to 1"), contextlib.ExitStack() as stack:
        stack.enter_context(cluster.by_hand(2, 2, tmp_path, print))
