"""Running a benchmark's videos on the devices of one or many hosts, and merging their scores."""

import dataclasses
import json
import queue
import statistics
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax

from jbgs.datasets.video import Benchmark, Video
from jbgs.errors import InputError, JbgsError
from jbgs.evaluation.scoring import Tally
from jbgs.io.workspace import PRIVATE, fingerprint, write_atomically
from jbgs.jobs.lifecycle import run_job
from jbgs.jobs.segment import SegmentJob
from jbgs.method import Method
from jbgs.runtime.monitor import Monitor
from jbgs.runtime.trainer import TrainingOptions
from jbgs.settings import to_json

Scores = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Run:
    """One recipe and seed over all videos. Its results go to `folder` under the output folder."""

    folder: str
    recipe: Callable[[Video], Method]
    options: TrainingOptions
    dataset: str

    def place(self, kind: str, video: Video) -> str:
        return Path(self.folder, kind, "" if video.category == video.name else video.category, video.name).as_posix()

    def outcome(self, out: Path, video: Video) -> Path:
        """Where workers leave this video's latest result."""
        return out / PRIVATE / "outcomes" / f"{fingerprint(self.place('videos', video))}.json"

    def key(self, video: Video) -> str:
        """Keeps results of other settings or another copy of the dataset out of the table."""
        return fingerprint(to_json(self.recipe(video)), self.options.seed, self.dataset)


def select(videos: list[Video], names: Sequence[str], categories: Sequence[str]) -> list[Video]:
    """The named videos and those of the named categories, or all if none is named."""
    for wanted, known in ((names, [v.name for v in videos]), (categories, [v.category for v in videos])):
        if unknown := set(wanted) - set(known):
            raise InputError(f"The dataset has no {', '.join(sorted(unknown))}; it has {', '.join(sorted(set(known)))}")
    return [v for v in videos if v.name in names or v.category in categories or not (names or categories)]


def _run_video(video: Video, run: Run, out: Path, monitor: Monitor) -> Scores:
    path = run.outcome(out, video)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, b"{}")
    try:
        footage = video.open()
        job = SegmentJob(
            footage.clip.whole(),
            out,
            run.recipe(video),
            run.options,
            exports=["masks"],
            scorer=Tally(footage.truth),
            training_clip=footage.training_clip,
            folder=run.place("videos", video),
            masks_folder=run.place("results", video),
            sample=True,
        )
        record = run_job(job, monitor)
        kept = ("frames", "height", "width", "seconds", "settings", "seed", "device", "versions")
        outcome = {"category": video.category, **record["scores"], **{name: record[name] for name in kept}}
    except (JbgsError, OSError, MemoryError, jax.errors.JaxRuntimeError) as error:
        outcome = {"error": str(error).partition("\n")[0] or type(error).__name__}
    write_atomically(path, json.dumps({run.key(video): outcome}).encode())
    return outcome


def run_videos(
    videos: Sequence[Video],
    runs: Sequence[Run],
    out: Path,
    monitor: Callable[[Video], Monitor],
    finished: Callable[[Video, Run, Scores], None],
) -> None:
    """Do this process's share of the videos, one on each of its devices at a time."""
    pending: queue.SimpleQueue[Video | None] = queue.SimpleQueue()
    # With a mesh, all devices work on one video.
    devices = jax.local_devices()[: 1 if any(run.options.mesh for run in runs) else None]
    for item in [*videos[jax.process_index() :: jax.process_count()], *[None] * len(devices)]:
        pending.put(item)
    errors: list[Exception] = []

    def work(device: jax.Device) -> None:
        try:
            with jax.default_device(device):
                while video := pending.get():
                    for run in runs:
                        finished(video, run, _run_video(video, run, out, monitor(video)))
        except Exception as error:
            errors.append(error)

    # Daemons, so that Ctrl-C need not wait for their trainings.
    threads = [threading.Thread(target=work, args=(device,), daemon=True) for device in devices[1:]]
    for thread in threads:
        thread.start()
    work(devices[0])
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]


def _mean(rows: Sequence[Scores]) -> Scores:
    return {name: statistics.fmean(row[name] for row in rows) for name, x in rows[0].items() if isinstance(x, float)}


def merge(benchmark: Benchmark, videos: Sequence[Video], run: Run, out: Path) -> Scores:
    """The scores of one run so far: a category is the mean of its videos, an average that of its categories."""
    paths = {video: run.outcome(out, video) for video in videos}
    latest = {v.name: json.loads(path.read_bytes()).get(run.key(v)) for v, path in paths.items() if path.exists()}
    outcomes = {name: outcome for name, outcome in latest.items() if outcome}
    scored = {name: outcome for name, outcome in outcomes.items() if "error" not in outcome}
    categories = {
        category: _mean([row for row in scored.values() if row["category"] == category])
        for category in sorted({row["category"] for row in scored.values()}, key=str.casefold)
    }
    averaged = {
        name: [row for category, row in categories.items() if members is None or category in members]
        for name, (members, _) in benchmark.averages.items()
    }
    return {
        "format_version": 1,
        "dataset": benchmark.title,
        "partial": len(scored) < benchmark.video_count,
        "rules": {
            "f_measure": "CDnet's: shadows are negatives",
            "f_measure_paper": "the paper's: shadows are ignored",
        },
        "averages": {name: _mean(rows) for name, rows in averaged.items() if rows},
        "categories": categories,
        "videos": scored,
        "failed": {name: outcome["error"] for name, outcome in outcomes.items() if "error" in outcome},
        "unfinished": [video.name for video in videos if video.name not in outcomes],
    }


def over_seeds(tables: dict[int, Scores]) -> Scores:
    """The mean of each score over seeds, with its sample standard deviation as `<score>_spread`."""
    first, *others = every = list(tables.values())
    if not others:
        return first
    combined: Scores = first | {
        "seeds": list(tables),
        "partial": any(table["partial"] for table in every),
        "failed": {name: error for table in every for name, error in table["failed"].items()},
        "unfinished": sorted({name for table in every for name in table["unfinished"]}),
    }
    for level in ("averages", "categories", "videos"):
        combined[level] = {}
        for name in (name for name in first[level] if all(name in table[level] for table in others)):
            rows = [table[level][name] for table in every]
            mean = _mean(rows)
            spread = {f"{score}_spread": statistics.stdev(row[score] for row in rows) for score in mean}
            shared = {key: x for key, x in rows[0].items() if key not in ("seed", "counts")}
            combined[level][name] = shared | mean | spread
    return combined
