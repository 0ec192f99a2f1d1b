"""`jbgs poisson`."""

import argparse
from pathlib import Path
from typing import Any

from jbgs import dfs
from jbgs.cli import READING_OPTIONS
from jbgs.cli.console import announce
from jbgs.cli.process import say
from jbgs.cli.recordings import run_recordings, run_with_progress, tracking
from jbgs.io.opening import open_clip
from jbgs.jobs.poisson import PoissonJob
from jbgs.settings import override, parse_changes


def run(arguments: argparse.Namespace) -> int:
    config = dfs.Adaptive(
        sensitivity=arguments.sensitivity or 1.0, foreground_dynamics=dfs.compass(*arguments.speeds or [1])
    )
    config = override(config, parse_changes(arguments.set))
    reading, wanted = {name: getattr(arguments, name) for name in READING_OPTIONS}, tracking(arguments)

    def separate(inputs: list[Path], out: Path) -> dict[str, Any]:
        clip = open_clip(inputs, raw=True, **reading)
        options = {name: getattr(arguments, name) for name in ("gain", "offset", "causal", "tiff", "force")}
        record = run_with_progress(PoissonJob(clip, out, config, tracking=wanted, **options))
        units = f"at gain {record['gain']:.4g} and offset {record['offset']:.4g}"
        if record["doubt"]:
            say(f"warning: the data cannot tell the gain: {record['doubt']}. If you can, give --gain and --offset.")
        print(f"Results are {'in uncertain units' if record['doubt'] else 'in photons'}, {units}")
        announce(record, out)
        return record

    return run_recordings(arguments, separate)
