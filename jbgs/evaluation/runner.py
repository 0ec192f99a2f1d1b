"""Running methods over a dataset's videos, and keeping the table of all workers up to date."""

import dataclasses
import functools
import queue
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from jbgs.datasets.video import Dataset, Footage, Video
from jbgs.errors import JbgsError
from jbgs.evaluation import publishing
from jbgs.evaluation.averages import Scores, over_seeds
from jbgs.evaluation.cluster import Worker
from jbgs.evaluation.experiment import Run
from jbgs.evaluation.functions import FunctionJob
from jbgs.evaluation.outcomes import Outcome, Outcomes
from jbgs.evaluation.scoring import Tally
from jbgs.evaluation.tables import table_of
from jbgs.io.workspace import PRIVATE
from jbgs.jobs.lifecycle import Job, run_job
from jbgs.jobs.segment import SAMPLE, SegmentJob
from jbgs.method import Method, with_decision
from jbgs.runtime.monitor import Monitor

SETS = Path(PRIVATE, "sets")
"""Where converted datasets are kept, under the output folder."""
VIDEO_ERRORS = JbgsError, OSError, MemoryError, jax.errors.JaxRuntimeError
"""These fail one video, and the others go on."""
_KEPT = "frames", "height", "width", "seconds", "settings", "seed", "device", "versions"


def failure(error: BaseException) -> Outcome:
    """The outcome of a video that failed."""
    return {"error": str(error).partition("\n")[0] or type(error).__name__}


def _reused(record: dict[str, Any]) -> str | None:
    if record.get("reused"):
        return "result"
    return "model" if record.get("model_origin") == "reused" else None


def _side_by_side(work: Callable[[Video], None], videos: Sequence[Video], devices: Sequence[Any]) -> None:
    """Work through the videos, with one on each device at a time."""
    pending: queue.SimpleQueue[Video | None] = queue.SimpleQueue()
    for item in [*videos, *[None] * len(devices)]:
        pending.put(item)
    errors: list[Exception] = []

    def serve(device: Any) -> None:
        try:
            with jax.default_device(device):
                while video := pending.get():
                    work(video)
        except Exception as error:
            errors.append(error)

    # Daemons, so that Ctrl-C need not wait for their trainings.
    threads = [threading.Thread(target=serve, args=(device,), daemon=True) for device in devices[1:]]
    for thread in threads:
        thread.start()
    serve(devices[0])
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]


@dataclasses.dataclass
class Runner:
    """The runs of one experiment, under one output folder."""

    dataset: Dataset
    videos: Sequence[Video]
    """All that the dataset has. The table shows each that has a result which still holds."""
    runs: Sequence[Run]
    out: Path
    force: bool = False
    published: Mapping[str, Mapping[str, Any]] = dataclasses.field(default_factory=dict)
    """By score, and then by name."""
    monitor: Callable[[Video], Monitor] = lambda _: Monitor()
    finished: Callable[[Run, Video, Outcome, str | None], None] = lambda *_: None
    """Hears each outcome, and what was reused for it: "result", "model" or nothing."""

    def __post_init__(self) -> None:
        self._outcomes = Outcomes(self.out)

    def _shares_learning(self, run: Run, video: Video) -> bool:
        """Whether an earlier run differs from this one in its decision alone."""
        every = [(with_decision(x.method_for(video), None), x.options.seed) for x in self.runs]  # type: ignore[type-var]
        return every.index(every[self.runs.index(run)]) < self.runs.index(run)

    def _job(self, run: Run, video: Video, footage: Footage) -> Job:
        method, clip, tally = run.method_for(video), footage.clip.whole(), Tally(footage.truth, with_curve=True)
        folder, masks = run.place("videos", video), run.place("results", video)
        if not isinstance(method, Method):
            return FunctionJob(clip, self.out, method, tally, masks, folder=folder, force=True)
        return SegmentJob(
            clip,
            self.out,
            method,
            run.options,
            exports=["masks"],
            scorer=tally,
            training_clip=footage.training_clip and footage.training_clip.whole(),
            masks_folder=masks,
            sample=True,
            folder=folder,
            force=self.force,
            keep_model=self.force and self._shares_learning(run, video),
        )

    def _run_video(self, video: Video) -> None:
        footage = functools.cache(video.open)
        for run in self.runs:
            self._outcomes.begin(run, video)
            try:
                record = run_job(self._job(run, video, footage()), self.monitor(video))
            except VIDEO_ERRORS as error:
                outcome, reused = failure(error), None
            else:
                outcome = {"category": video.category, **record["scores"]} | {x: record.get(x) for x in _KEPT}
                reused = None if self.force else _reused(record)
            self._outcomes.put(run, video, outcome)
            self.finished(run, video, outcome, reused)
            self._publish()

    def _publish(self, with_figures: bool = False) -> Scores:
        with publishing.summary_files(self.out) as space:
            outcomes = {run: {x.name: self._outcomes.get(run, x) for x in self.videos} for run in self.runs}
            rows = {
                row: over_seeds(self.dataset, {run.options.seed: outcomes[run] for run in self.runs if run.row == row})
                for row in dict.fromkeys(run.row for run in self.runs)
            }
            first = self.runs[0]
            scores = rows[first.row] | ({"rows": rows} if first.row else {})
            if published := {kind: dict(figures) for kind, figures in self.published.items() if figures}:
                scores["published"] = published
            publishing.write_scores(space, scores, table_of(scores))
            if with_figures:
                publishing.write_curves(space, {run.folder.as_posix(): outcomes[run] for run in self.runs})
                scored = (video for video in self.videos if video.name in scores["videos"])
                publishing.write_samples(space, {x.name: self.out / first.place("videos", x) / SAMPLE for x in scored})
        return scores

    def run(self, chosen: Sequence[Video], worker: Worker) -> Scores:
        """Do the worker's share of the chosen videos. Returns the content of `scores.json`."""
        # What has gone stale leaves the table before any work, which may never end.
        self._publish()
        # With a mesh, all devices work on one video. A user's function is not called from several threads.
        is_serial = any(run.options.mesh or not isinstance(run.method, Method) for run in self.runs)
        _side_by_side(
            self._run_video, chosen[worker.rank :: worker.processes], worker.devices[: 1 if is_serial else None]
        )
        return self._publish(with_figures=True)
