"""A process's share of the videos and of its host's devices.

Workers share nothing but files, so none of them starts JAX's coordinator. That would keep one GPU for each Slurm
task, make a worker wait for the others, and catch the SIGTERM with which a scheduler ends a job.
"""

import contextlib
import math
import os
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax

from jbgs.errors import InputError
from jbgs.io.workspace import write_atomically

WAIT_SECONDS = 120.0
"""How long a process that was started by hand waits to hear which others are on its host."""
_VISIBLE = "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "TPU_VISIBLE_CHIPS"


class Worker(NamedTuple):
    """One of the processes of an experiment."""

    rank: int
    processes: int
    devices: Sequence[Any]
    """Its own devices."""


def alone() -> Worker:
    """The only process, with all devices of the host."""
    return Worker(0, 1, jax.local_devices())


def _devices() -> Sequence[Any]:
    # Processes that have to share a GPU could not each reserve most of its memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return jax.local_devices()


def _part(devices: Sequence[Any], seat: int, seats: int) -> Sequence[Any]:
    return devices[seat::seats] or [devices[seat % len(devices)]]


def _number(*names: str, default: int = 0) -> int:
    return next((int(os.environ[name]) for name in names if name in os.environ), default)


def _slurm_task(devices: Sequence[Any]) -> Worker:
    processes = _number("SLURM_STEP_NUM_TASKS", "SLURM_NTASKS", default=1)
    seats = math.ceil(processes / _number("SLURM_STEP_NUM_NODES", "SLURM_NNODES", default=1))
    if "SLURM_GTIDS" in os.environ:
        seats = len(os.environ["SLURM_GTIDS"].split(","))
    # Slurm may have bound some of the node's GPUs to this task, and then shows it no others.
    asked = os.environ.get("SLURM_GPUS_PER_TASK", "").rpartition(":")[2]
    is_bound = asked == str(len(devices)) or len(devices) < _number("SLURM_GPUS_ON_NODE")
    mine = devices if is_bound else _part(devices, _number("SLURM_LOCALID"), seats)
    return Worker(_number("SLURM_PROCID"), processes, mine)


def launched() -> Worker:
    """This task of an Open MPI or Slurm job, or this host of a TPU pod."""
    devices = _devices()
    if "OMPI_COMM_WORLD_RANK" in os.environ:
        rank, size, seat, seats = (
            _number(f"OMPI_COMM_WORLD_{x}") for x in ("RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE")
        )
        return Worker(rank, size, _part(devices, seat, max(seats, 1)))
    # A batch script has most of Slurm's variables too, but it is one process, whatever they say.
    if "SLURM_STEP_NODELIST" in os.environ:
        return _slurm_task(devices)
    if devices[0].platform == "tpu":
        return Worker(jax.process_index(), jax.process_count(), devices)
    raise InputError("--distributed: this is no task of srun, mpirun or a TPU pod; give --processes and --process-id")


def _host(entry: Path) -> bytes | None:
    try:
        return entry.read_bytes()
    except FileNotFoundError:
        return None


@contextlib.contextmanager
def by_hand(rank: int, processes: int, folder: Path, say: Callable[[str], None]) -> Iterator[Worker]:
    """Process `rank`. Each leaves the name of its host in `folder`, and those on one host divide its devices."""
    if rank >= processes:
        raise InputError(f"--process-id: must be below --processes, from 0 to {processes - 1}")
    devices, entries = _devices(), [folder / f"{i}-of-{processes}" for i in range(processes)]
    host = repr([socket.gethostname(), *map(os.environ.get, _VISIBLE)]).encode()
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(entries[rank], host)
    try:
        hosts, deadline = [_host(entry) for entry in entries], time.monotonic() + WAIT_SECONDS
        if len(devices) > 1 and None in hosts:
            say(f"waiting up to {WAIT_SECONDS:.0f} s for the other processes, to share this host's devices with them")
        while len(devices) > 1 and None in hosts and time.monotonic() < deadline:
            time.sleep(0.05)
            hosts = [known or _host(entry) for known, entry in zip(hosts, entries, strict=True)]
        here = [i for i, other in enumerate(hosts) if other == host]
        yield Worker(rank, processes, _part(devices, here.index(rank), len(here)))
    finally:
        entries[rank].unlink(missing_ok=True)
