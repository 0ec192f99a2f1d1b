"""Scoring a method, or a finished tree of masks, on a whole dataset."""

import json
import logging
import os
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from jbgs.datasets.catalogue import recognise
from jbgs.datasets.video import Dataset, Video
from jbgs.errors import InputError
from jbgs.evaluation import cluster, publishing
from jbgs.evaluation.averages import Scores, merge
from jbgs.evaluation.experiment import Experiment, MaskFunction, Run, select
from jbgs.evaluation.outcomes import Outcome
from jbgs.evaluation.runner import SETS, VIDEO_ERRORS, Runner, failure
from jbgs.evaluation.scoring import score_folder
from jbgs.evaluation.tables import table_of
from jbgs.method import Method
from jbgs.runtime.trainer import Callback, TrainingOptions

Folder = str | os.PathLike[str]
_log = logging.getLogger("jbgs")


def _tell(run: Run, video: Video, outcome: Outcome, reused: str | None) -> None:
    if "error" in outcome:
        _log.warning("%s: failed: %s", run.folder / video.name, outcome["error"])
    elif reused:
        _log.warning("%s: the stored %s is reused; force=True computes it again", run.folder / video.name, reused)


def benchmark(
    method: Method | MaskFunction,
    dataset: Folder,
    out: Folder,
    *,
    videos: Collection[str] = (),
    categories: Collection[str] = (),
    seeds: Sequence[int] = (0,),
    force: bool = False,
    callback: Callback | None = None,
    layout: Dataset | None = None,
) -> Scores:
    """Run a method on each video of a dataset, and score it as the experiments do.

    Args:
        method: a recipe, or a function from frames to masks. The function gets all frames of one video as a uint8
            array of (frame, height, width, 3). It returns or yields a mask for each: booleans, probabilities from
            0 to 1, or whole numbers such as OpenCV's. It is called anew in every benchmark.
        dataset: the folder of a known benchmark, or of videos that each have `input/` and `groundtruth/`.
        out: where the masks, `scores.json`, the tables and the curves go. A recipe's results there are reused
            while its settings, its code and the video are unchanged.
        videos: run only these, by name.
        categories: run only the videos of these.
        seeds: for a recipe. Several give means and their spread.
        force: compute everything again, whatever is stored.
        callback: hears each step of training, as for `fit`. The steps count from 1 again for each video.
        layout: how the dataset is laid out. By default its names tell.

    Returns:
        The content of `scores.json`. A video that cannot be scored is logged, and named under `failed`.
    """
    root, out = Path(dataset), Path(out)
    layout = layout or recognise(root, out / SETS)
    every = layout.videos(root, out / SETS)
    options = [TrainingOptions(seed, callback=callback) for seed in dict.fromkeys(seeds)]
    if isinstance(method, Method):
        runs = Experiment(layout, method).runs(options, {})
    elif callable(method) and not isinstance(method, type):
        runs = [Run(method, options[0])]
    else:
        raise TypeError(f"benchmark() takes a recipe or a function from frames to masks, not a {type(method).__name__}")
    runner = Runner(layout, every, runs, out, force, finished=_tell)
    return json.loads(json.dumps(runner.run(select(every, videos, categories), cluster.alone())))


def _score_masks(results: Path, video: Video) -> Outcome | None:
    places = (root / place for root in (results / "results", results) for place in (video.place, video.name))
    if (folder := next(filter(Path.is_dir, places), None)) is None:
        return None
    try:
        return {"category": video.category, **score_folder(folder, video.open().truth, with_curve=True)}
    except VIDEO_ERRORS as error:
        return failure(error)


def evaluate(results: Folder, dataset: Folder, out: Folder | None = None, *, layout: Dataset | None = None) -> Scores:
    """Score a finished tree of masks, from any program, on a dataset.

    Args:
        results: holds numbered masks in `<category>/<video>/` or `<video>/`, or has such a tree in `results/`.
        dataset: as for `benchmark`.
        out: if given, `scores.json`, the tables and the curves are written there.
        layout: as for `benchmark`.

    Returns:
        What `scores.json` would hold. Videos without a folder of masks are `unfinished`, and those with missing or
        unreadable masks have `failed`.
    """
    results, root = Path(results), Path(dataset)
    with tempfile.TemporaryDirectory(prefix="jbgs-") as scratch:
        cache = results / SETS if (results / SETS).is_dir() else Path(scratch)
        layout = layout or recognise(root, cache)
        videos = layout.videos(root, cache)
        outcomes = {video.name: _score_masks(results, video) for video in videos}
    if not any(outcomes.values()):
        raise InputError(f"{results}: holds no folder of masks for any video of {root}, such as {videos[0].place}")
    scores = merge(layout, outcomes)
    if out is not None:
        with publishing.summary_files(Path(out), "evaluation") as space:
            publishing.write_scores(space, scores, table_of(scores))
            publishing.write_curves(space, {"": outcomes})
    return scores
