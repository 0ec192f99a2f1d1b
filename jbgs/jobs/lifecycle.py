"""The life of a command: claim a folder, reuse or resume, compute, report, and put the results in place."""

import abc
import dataclasses
import json
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from jbgs.errors import OutputError
from jbgs.io.clip import Clip
from jbgs.io.workspace import Workspace, fingerprint
from jbgs.jobs.tracking import RESULTS, Follower, Tracking
from jbgs.report.page import render
from jbgs.report.summary import Summary
from jbgs.runtime import devices
from jbgs.runtime.keys import digest
from jbgs.runtime.monitor import Monitor

RECORD, REPORT = "run.json", "report.html"


class Work(NamedTuple):
    depends_on: Sequence[Any]
    """All that shapes the results, beside the clip and jbgs itself, as `jbgs.runtime.keys.digest` takes it."""
    compute: Callable[[Workspace], Summary]
    """Writes the results. It may keep checkpoints in the workspace's `scratch`, and goes on from them."""


@dataclasses.dataclass(frozen=True)
class Job(abc.ABC):
    """One clip in, one folder of results out. A result is a file's name, or a folder's if it has no suffix."""

    clip: Clip
    out: Path
    _: dataclasses.KW_ONLY
    folder: str = "."
    """Where under `out` the results go."""
    force: bool = False
    """Compute everything again, whatever is stored."""
    tracking: Tracking = dataclasses.field(default_factory=Tracking)

    command: ClassVar[str]
    possible_results: ClassVar[Collection[str]]
    """All that it can write, beside the record, the report and what `tracking` gives. It removes nothing else."""

    def name(self, result: str) -> str:
        """A result's path under `out`."""
        return Path(self.folder, result).as_posix()

    def inputs(self) -> list[Path]:
        """The files that the job reads, and so must not replace."""
        return list(self.clip.files)

    def workspace(self, name: str) -> Workspace:
        """Where the results are written."""
        return Workspace(self.out, job=name)

    def follower(
        self, results: Collection[str], space: Workspace, overlay: str | None = None, is_online: bool = False
    ) -> Follower | None:
        """What takes the masks, if any of the results needs their objects. It then draws the result `overlay` too."""
        if not (paths := {result: space.path(self.name(result)) for result in RESULTS if result in results}):
            return None
        return Follower(self.tracking, self.clip, paths, space.path(self.name(overlay)) if overlay else None, is_online)

    def check(self) -> None:  # noqa: B027
        """Refuse bad input before anything is written."""

    @abc.abstractmethod
    def results(self, earlier: Collection[str]) -> list[str]:
        """What this run writes, given those of the possible results that an earlier run has left."""

    @abc.abstractmethod
    def prepare(self, results: Collection[str], monitor: Monitor) -> Work:
        """Do what is needed to tell whether stored results still hold."""


def _earlier_results(job: Job, space: Workspace) -> set[str]:
    results, found = {job.name(x): x for x in (*job.possible_results, *RESULTS, RECORD, REPORT)}, set()
    for name in space.written():
        if (result := results.get(name) or results.get(name.rpartition("/")[0])) is None:
            raise OutputError(
                f"{job.out / name}: another command wrote this, and `{job.command}` would remove it; use another --out"
            )
        found.add(result)
    return found


def _input_record(clip: Clip) -> dict[str, Any]:
    """What was read, and what was wrong with it."""
    numbers = list(clip.numbers)
    return {
        "input": clip.name,
        "height": clip.size[0],
        "width": clip.size[1],
        "start": clip.kept.start + 1,
        "end": clip.kept.stop,
        "step": clip.kept.step,
        "series": clip.choice.series,
        "channel": clip.choice.channel,
        "recording_frames": len(numbers),
        "frame_numbers": None if numbers == list(range(1, len(numbers) + 1)) else numbers,
        "damage": [damage._asdict() for damage in clip.damage],
        "left_out": [str(path) for path in clip.left_out],
    }


def _publish(job: Job, summary: Summary, space: Workspace, monitor: Monitor) -> dict[str, Any]:
    head = {"format_version": 1, "command": job.command} | _input_record(job.clip)
    seconds = {stage: round(seconds, 3) for stage, seconds in monitor.seconds.items()}
    summary.record = head | summary.record | devices.environment() | {"seconds": seconds}
    with monitor.stage("write"):
        space.path(job.name(REPORT)).write_text(render(summary), "utf-8", errors="replace")
        space.path(job.name(RECORD)).write_text(json.dumps(summary.record, indent=1))
        space.publish(last=job.name(RECORD))
    return summary.record


def run_job(job: Job, monitor: Monitor) -> dict[str, Any]:
    """Do what is left of a job. Returns the content of its `run.json`, with `reused` if nothing was left."""
    job.check()
    tracking = job.tracking.depends_on(job.clip)
    with job.workspace("job" if job.folder == "." else f"job-{fingerprint(job.folder)}") as space:
        earlier = _earlier_results(job, space)
        results = sorted({*job.results(earlier), *job.tracking.results(earlier, job.out / job.folder), RECORD, REPORT})
        files = [job.name(result) for result in results if Path(result).suffix]
        folders = [job.name(result) for result in results if not Path(result).suffix]
        space.claim(files, folders, job.inputs() + job.tracking.inputs())
        with monitor.stage("decode"):
            # The results name their files, so the same frames under other names are another input.
            content = [job.clip.digest, fingerprint([path.name for path in (*job.clip.files, *job.clip.left_out)])]
        work = job.prepare(results, monitor)
        # Any edit to jbgs may change what is read, scored or written, and all that is quick beside learning.
        key = digest(sys.modules["jbgs"], content, files, folders, tracking, *work.depends_on)
        space.begin(key, resume=not job.force)
        if not job.force and space.finished():
            return json.loads((job.out / job.name(RECORD)).read_bytes()) | {"reused": True}
        for folder in folders:
            space.path(folder).mkdir(exist_ok=True)
        return _publish(job, work.compute(space), space, monitor)
