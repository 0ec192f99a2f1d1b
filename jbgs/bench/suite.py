"""Running rows and their peers, and the record of each."""

import dataclasses
import functools
import platform
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from jbgs.bench import measuring
from jbgs.bench.isolation import UnmeasuredError, isolated
from jbgs.bench.measuring import Row
from jbgs.ops.threads import usable_cores
from jbgs.runtime.devices import environment

Record = dict[str, Any]


def _machine() -> Record:
    host = {"cores": usable_cores(), "machine": platform.machine(), "devices": jax.local_device_count()}
    return environment() | host | {"backend": jax.default_backend(), "rates": None}


def _uncached[T](measure: Callable[[], T], trace: Path | None = None) -> T:
    # A cached program would hide its compile time.
    jax.config.update("jax_enable_compilation_cache", False)
    measuring.TRACE.set(trace)
    return measure()


def _without_accelerator(rival: Callable[[], float]) -> float:
    """JAX would take most of a GPU's memory from the peer."""
    jax.config.update("jax_platforms", "cpu")
    return rival()


class Suite:
    """Its own process never holds the accelerator. With `seconds`, what is not done by then is out of time."""

    def __init__(self, trace: Path | None = None, seconds: float | None = None) -> None:
        self._trace, self._end = trace, seconds and time.monotonic() + seconds
        self.machine = isolated(_machine)

    def _run[T](self, function: Callable[[], T], scratch: Path | None = None) -> T:
        return isolated(function, scratch, self._end and self._end - time.monotonic())

    def _share_of_machine(self, row: Row) -> float | None:
        if not (row.seconds and (row.flops or row.traffic_bytes)):
            return None
        try:
            rates = self.machine["rates"] = self.machine["rates"] or self._run(measuring.machine_rates)
        except UnmeasuredError:
            return None
        if row.flops:
            return row.flops / rates[row.details["precision"]] / row.details["devices"] / row.seconds
        return (row.traffic_bytes or 0) / rates["bandwidth"] / row.seconds

    def record(self, name: str, measure: Callable[[], Row]) -> Record:
        """A row or a peer that fails has its cause in the record, in place of its figures."""
        with tempfile.TemporaryDirectory(prefix="jbgs-bench-") as scratch:
            try:
                row = self._run(
                    functools.partial(_uncached, measure, self._trace and self._trace / name), Path(scratch)
                )
            except UnmeasuredError as error:
                row = Row("", None, error=str(error))
            while row.rivals:
                peer = next(iter(row.rivals))
                try:
                    rival = functools.partial(_without_accelerator, row.rivals.pop(peer))
                    row.peers[peer] = self._run(rival, Path(scratch))
                except UnmeasuredError as error:
                    row.peer_errors[peer] = str(error)
        figures = {key: value for key, value in dataclasses.asdict(row).items() if key != "rivals"}
        first = next(iter(row.peers), "")
        derived = {
            "frames_per_second": row.frames / row.seconds if row.frames and row.seconds else None,
            "peer": first or None,
            "peer_seconds": row.peers.get(first),
            "share_of_machine": self._share_of_machine(row),
        }
        return {"name": name} | figures | derived | self.machine
