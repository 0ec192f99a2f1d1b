"""The table of an experiment, and its sheet of samples."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from jbgs.datasets.video import Benchmark, Video
from jbgs.evaluation.experiment import Run, Scores, merge, over_seeds
from jbgs.io.images import read_image, write_image
from jbgs.io.workspace import Workspace
from jbgs.report.sheet import grid

Plan = dict[str, dict[int, Run]]
"""By row of the ablation table, or "" if there is none, and by seed."""


def sample_sheet(videos: Sequence[Video], run: Run, out: Path) -> UInt8[np.ndarray, "height width 3"]:
    """For each video, the strip that its job saved."""
    strips = [(video.name, read_image(out / run.place("videos", video) / "sample.png")) for video in videos]
    captions = "frame", "background", "noise", "mask", "truth"
    return grid([(name, dict(zip(captions, np.hsplit(strip, len(captions)), strict=True))) for name, strip in strips])


def publish_table(
    benchmark: Benchmark, videos: list[Video], plan: Plan, out: Path, with_sheet: bool
) -> dict[str, Scores]:
    """Merge what all workers have finished into `scores.json`."""
    with Workspace(out, "table", "table", wait=True) as space:
        space.claim(["scores.json", "samples.png"])
        rows = {
            row: over_seeds({seed: merge(benchmark, videos, run, out) for seed, run in runs.items()})
            for row, runs in plan.items()
        }
        reference = next(iter(rows.values()))
        space.path("scores.json").write_text(json.dumps(reference | ({} if "" in rows else {"rows": rows}), indent=1))
        if with_sheet and (scored := [video for video in videos if video.name in reference["videos"]]):
            run = next(iter(next(iter(plan.values())).values()))
            write_image(space.path("samples.png"), sample_sheet(scored, run, out))
        space.publish(last="scores.json")
    return rows
