"""Timing, and the row that each benchmark fills in."""

import contextvars
import dataclasses
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jbgs.bench.subtractors import installed

TRACE = contextvars.ContextVar[Path | None]("trace", default=None)
"""The folder for this row's profiler trace."""


@dataclasses.dataclass
class Row:
    """Times are for one `unit`. The spread is the range of the repeats over their median."""

    unit: str
    seconds: float | None
    spread: float | None = None
    compile_seconds: float | None = None
    peak_bytes: int | None = None
    frames: int | None = 1
    """How many there are in one unit."""
    flops: float | None = None
    """Of the direct algorithm, for rows that arithmetic bounds. The details then name `precision` and `devices`."""
    traffic_bytes: float | None = None
    """The least that must be read and written, for rows that memory bounds."""
    peers: dict[str, float | None] = dataclasses.field(default_factory=dict)
    """Seconds by name, the one that the target names first. None if it is absent or has failed."""
    peer_errors: dict[str, str] = dataclasses.field(default_factory=dict)
    details: dict[str, Any] = dataclasses.field(default_factory=dict)
    """A dict among them is a line of the table, with `seconds`, `stages` or a `note`."""
    error: str | None = None
    rivals: dict[str, Callable[[], float]] = dataclasses.field(default_factory=dict)
    """Peers that are still to be timed, each in a process of its own once this row's has ended."""

    def add_rival(self, name: str, modules: Iterable[str], seconds: Callable[[], float]) -> None:
        self.peers[name] = None
        if all(map(installed, modules)):
            self.rivals[name] = seconds


def frame_of(size: tuple[int, int]) -> str:
    return f"frame of {size[1]}×{size[0]}"


def timed(call: Callable[[], Any], budget: float = 2.0) -> tuple[float, float]:
    """Median and spread of at least three synchronised calls after one to warm up."""
    jax.block_until_ready(call())
    times: list[float] = []
    while len(times) < 3 or (sum(times) < budget and len(times) < 200):
        start = time.perf_counter()
        jax.block_until_ready(call())
        times.append(time.perf_counter() - start)
    return statistics.median(times), (max(times) - min(times)) / statistics.median(times)


def trace(call: Callable[[], Any]) -> None:
    """One more call under the profiler, if the user has asked for that."""
    if folder := TRACE.get():
        with jax.profiler.trace(str(folder)):
            jax.block_until_ready(call())


def torch_seconds(name: str, *arguments: Any, units: int = 1) -> float:
    """The time for one unit of the call that this function of `torch_peer` makes."""
    from jbgs.bench import torch_peer

    return timed(getattr(torch_peer, name)(*arguments))[0] / units


def resident_bytes(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def peak_bytes() -> int:
    """The accelerator's peak, or on a CPU this process's."""
    stats = jax.local_devices()[0].memory_stats() or {}
    return stats.get("peak_bytes_in_use") or resident_bytes(resource.getrusage(resource.RUSAGE_SELF))


def measure(
    unit: str, units: int, function: Callable[..., Any], *arguments: Any, through_host: bool = False
) -> tuple[Row, Any]:
    """Compile and time a function that does `units` of work. Also returns the compiled function.

    With `through_host`, the time includes copying the last argument to the device, and the results back.
    """
    start = time.perf_counter()
    program = jax.jit(function).lower(*arguments).compile()
    compile_seconds = time.perf_counter() - start
    placed = jax.device_put(arguments, program.input_shardings[0])

    def call() -> Any:
        return jax.device_get(program(*placed[:-1], arguments[-1])) if through_host else program(*placed)

    seconds, spread = timed(call)
    row = Row(unit, seconds / units, spread, compile_seconds, peak_bytes())
    trace(call)
    return row, program


def machine_rates() -> dict[str, float]:
    """The measured matrix rate by precision, in FLOP/s, and the bandwidth in bytes/s."""
    side, rng = 2048 if jax.default_backend() == "cpu" else 8192, np.random.default_rng(0)
    matrix = jax.device_put(rng.random((side, side), np.float32))

    def rate(dtype: str, precision: str) -> float:
        product, factor = jax.jit(lambda x: jax.numpy.matmul(x, x, precision=precision)), matrix.astype(dtype)
        return 2 * side**3 / timed(lambda: product(factor), 1)[0]

    # By default a GPU rounds the factors of a float32 product to TF32, and a TPU to bfloat16.
    rates = {"float32": rate("float32", "highest"), "bfloat16": rate("bfloat16", "default")}
    data = jax.device_put(rng.random(1 << 25, np.float32))
    passes = jax.jit(lambda x: jax.lax.fori_loop(0, 20, lambda _, x: x * 0.5 + 1, x))
    return rates | {"bandwidth": 40 * data.nbytes / timed(lambda: passes(data), 1)[0]}
