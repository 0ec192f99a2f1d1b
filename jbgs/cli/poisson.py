"""`jbgs poisson`."""

import argparse

from jbgs import dfs
from jbgs.cli import READING_OPTIONS
from jbgs.cli.console import announce, progress_bars
from jbgs.io.clip import open_clip
from jbgs.jobs.lifecycle import run_job
from jbgs.jobs.poisson import PoissonJob
from jbgs.runtime.devices import device_name
from jbgs.runtime.monitor import Monitor
from jbgs.settings import override, parse_changes


def run(arguments: argparse.Namespace) -> None:
    config = dfs.Adaptive(
        sensitivity=arguments.sensitivity or 1.0, foreground_dynamics=dfs.compass(*arguments.speeds or [1])
    )
    config = override(config, parse_changes(arguments.set))
    clip = open_clip(arguments.input, raw=True, **{name: getattr(arguments, name) for name in READING_OPTIONS})
    job = PoissonJob(clip, arguments.out, config, arguments.gain, arguments.offset, force=arguments.force)
    with progress_bars() as listener:
        record = run_job(job, Monitor(listener(f"{device_name()}:")))
    print(f"Results are in photons, at gain {record['gain']:.4g} and offset {record['offset']:.4g}")
    announce(record, arguments.out)
