"""What `segment` and `poisson` share: one recording or many, and what to find in their masks."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jbgs.cli import RULES, TRACKING_EXPORTS
from jbgs.cli.console import progress_bars
from jbgs.cli.process import explain, printable, say
from jbgs.errors import InputError
from jbgs.io.addresses import Address
from jbgs.io.zones import parse_zones
from jbgs.jobs.each import SUMMARY, run_each
from jbgs.jobs.lifecycle import Job, run_job
from jbgs.jobs.tracking import Tracking
from jbgs.objects import Rules
from jbgs.runtime.devices import device_name
from jbgs.runtime.monitor import Monitor


def tracking(arguments: argparse.Namespace) -> Tracking:
    rules = Rules(**{name: value for name in RULES if (value := getattr(arguments, name)) is not None})
    return Tracking([name for name in TRACKING_EXPORTS if getattr(arguments, name)], parse_zones(arguments.zone), rules)


def run_with_progress(job: Job) -> dict[str, Any]:
    with progress_bars() as listener:
        return run_job(job, Monitor(listener(f"{device_name()}:")))


def _failed(source: Path, error: Exception) -> str:
    message = explain(error) or f"{type(error).__name__}: {error}"
    message = message if message.startswith(str(source)) else f"{source}: {message}"
    say(f"error: {message}")
    return message


def run_recordings(arguments: argparse.Namespace, run: Callable[[list[Path], Path], dict[str, Any]]) -> int:
    """Call `run` with each recording's paths and its folder of results. Returns the exit status."""
    if address := next((x for x in arguments.input if isinstance(x, Address)), None):
        raise InputError(f"{address}: can be read only once, so it must be the only input of `jbgs segment --online`")
    if not arguments.each:
        run(arguments.input, arguments.out)
        return 0
    outcomes = run_each(arguments.input, arguments.out, lambda source, out: run([source], out), _failed)
    done = sum(outcome.error is None for outcome in outcomes)
    print(printable(f"{done} of {len(outcomes)} recordings are done; see {arguments.out / SUMMARY}"))
    return int(done < len(outcomes))
