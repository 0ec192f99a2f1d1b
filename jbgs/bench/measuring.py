"""Timing, and the row that each benchmark fills in."""

import dataclasses
import resource
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np


@dataclasses.dataclass
class Row:
    """Times are for one `unit`. The spread is the range of the repeats over their median."""

    unit: str
    seconds: float
    spread: float | None = None
    compile_seconds: float | None = None
    peak_bytes: int | None = None
    flops: float | None = None
    """Of the direct algorithm, for rows that arithmetic bounds."""
    traffic_bytes: float | None = None
    """The least that must be read and written, for rows that memory bounds."""
    peers: dict[str, float | None] = dataclasses.field(default_factory=dict)
    """Seconds by name, the one that the target names first. None if it is absent."""
    details: dict[str, Any] = dataclasses.field(default_factory=dict)


def timed(call: Callable[[], Any], budget: float = 2.0) -> tuple[float, float]:
    """Median and spread of at least three synchronised calls after one to warm up."""
    jax.block_until_ready(call())
    times: list[float] = []
    while len(times) < 3 or (sum(times) < budget and len(times) < 200):
        start = time.perf_counter()
        jax.block_until_ready(call())
        times.append(time.perf_counter() - start)
    return statistics.median(times), (max(times) - min(times)) / statistics.median(times)


def resident_bytes(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def peak_bytes() -> int:
    """The accelerator's peak, or on a CPU this process's."""
    stats = jax.local_devices()[0].memory_stats() or {}
    return stats.get("peak_bytes_in_use") or resident_bytes(resource.getrusage(resource.RUSAGE_SELF))


def measure(unit: str, units: int, function: Callable[..., Any], *arguments: Any) -> tuple[Row, Any]:
    """Compile and time a function that does `units` of work. Also returns the compiled function."""
    start = time.perf_counter()
    program = jax.jit(function).lower(*arguments).compile()
    compile_seconds = time.perf_counter() - start
    placed = jax.device_put(arguments, program.input_shardings[0])
    seconds, spread = timed(lambda: program(*placed))
    return Row(unit, seconds / units, spread, compile_seconds, peak_bytes()), program


def machine_rates() -> dict[str, float]:
    """The measured matrix rate by precision, in FLOP/s, and the bandwidth in bytes/s."""
    side, rng = 2048 if jax.default_backend() == "cpu" else 8192, np.random.default_rng(0)
    matrix = jax.device_put(rng.random((side, side), np.float32))
    rates = {
        name: 2 * side**3 / measure("", 1, lambda x: x @ x, matrix.astype(name))[0].seconds
        for name in ("float32", "bfloat16")
    }
    data = rng.random(1 << 25, np.float32)
    passes = measure("", 20, lambda x: jax.lax.fori_loop(0, 20, lambda _, x: x * 0.5 + 1, x), data)[0]
    return rates | {"bandwidth": 2 * data.nbytes / passes.seconds}
