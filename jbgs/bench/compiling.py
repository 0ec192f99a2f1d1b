"""A script: runs a command of jbgs, and writes to a file for how many seconds JAX was tracing or compiling."""

import runpy
import sys
from collections.abc import Iterable
from pathlib import Path


def covered(spans: Iterable[tuple[float, float]]) -> float:
    """The time in at least one span. Traces lie within each other, and threads overlap."""
    total, reached = 0.0, 0.0
    for start, end in sorted(spans):
        total, reached = total + max(end - max(start, reached), 0), max(reached, end)
    return total


def main() -> None:
    import jax

    def hear(event: str, start_time: float, end_time: float, **_: object) -> None:
        if event.startswith("/jax/core/compile/"):
            spans.append((start_time, end_time))

    result, spans = Path(sys.argv.pop(1)), list[tuple[float, float]]()
    jax.monitoring.register_event_time_span_listener(hear)
    try:
        runpy.run_module("jbgs", run_name="__main__")
    finally:
        result.write_text(str(covered(spans)))


if __name__ == "__main__":
    main()
