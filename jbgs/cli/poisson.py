"""`jbgs poisson`."""

import argparse

from jbgs import dfs
from jbgs.cli.console import announce, progress_bars
from jbgs.io.clip import open_clip
from jbgs.pipeline.devices import device_name
from jbgs.pipeline.monitor import Monitor
from jbgs.pipeline.poisson_job import PoissonJob, run_poisson_job
from jbgs.report.page import render


def run(arguments: argparse.Namespace) -> None:
    config = dfs.Adaptive(
        sensitivity=arguments.sensitivity or 1.0, foreground_dynamics=dfs.compass(*arguments.speeds or [1])
    )
    job = PoissonJob(open_clip(arguments.input), arguments.out, config, arguments.gain, arguments.offset, render)
    with progress_bars() as listener:
        record = run_poisson_job(job, Monitor(listener(f"{device_name()}:")))
    print(f"Results are in photons, at gain {record['gain']:.4g} and offset {record['offset']:.4g}")
    announce(record, arguments.out)
