"""The files that sum up an experiment: `scores.json`, the tables, the curves and the sheet of samples."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from jbgs.evaluation import curves
from jbgs.evaluation.averages import Scores
from jbgs.evaluation.formats import FORMATS, Table, records_csv
from jbgs.io.images import read_image, write_image
from jbgs.io.workspace import Workspace
from jbgs.report.sheet import grid

SCORES, CURVES, CURVES_FIGURE, SAMPLES = "scores.json", "curves.csv", "curves.png", "samples.png"
_CAPTIONS = "frame", "background", "noise", "mask", "truth"


@contextlib.contextmanager
def summary_files(out: Path, job: str = "table") -> Iterator[Workspace]:
    """Where to write them. They replace the earlier ones together, and workers take turns."""
    with Workspace(out, job, job, wait=True) as space:
        space.claim([SCORES, *(name for name, _ in FORMATS.values()), CURVES, CURVES_FIGURE, SAMPLES])
        yield space
        space.publish(last=SCORES)


def write_scores(space: Workspace, scores: Scores, table: Table) -> None:
    """`scores.json`, and the table in each format."""
    space.path(SCORES).write_text(json.dumps(scores, indent=1))
    for name, text in FORMATS.values():
        space.path(name).write_text(text(table), "utf-8", errors="replace")


def write_curves(space: Workspace, runs: Mapping[str, Mapping[str, Scores | None]]) -> None:
    """The curves of all runs' videos as CSV, and those of the first run as a figure."""
    found = {run: {name: x for name, x in videos.items() if x and "curve" in x} for run, videos in runs.items()}
    records = [
        ({"run": run} if len(runs) > 1 else {})
        | {"category": video["category"], "video": name, "threshold": t, "precision": precision, "recall": recall}
        for run, videos in found.items()
        for name, video in videos.items()
        for t, precision, recall in video["curve"]
    ]
    if records:
        space.path(CURVES).write_text(records_csv(records), "utf-8", errors="replace")
    if first := next(iter(found.values())):
        curves.figure(first).savefig(space.path(CURVES_FIGURE))


def write_samples(space: Workspace, strips: Mapping[str, Path]) -> None:
    """One sheet of the strips that the videos' jobs saved."""
    pictures = ((name, np.hsplit(read_image(path), len(_CAPTIONS))) for name, path in strips.items() if path.exists())
    if rows := [(name, dict(zip(_CAPTIONS, parts, strict=True))) for name, parts in pictures]:
        write_image(space.path(SAMPLES), grid(rows))
