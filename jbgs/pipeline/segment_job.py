"""One clip in, one folder of results out."""

import contextlib
import dataclasses
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from jbgs.aene.model import Model
from jbgs.aene.recipes import Recipe
from jbgs.datasets.truth import Truth
from jbgs.io.clip import Clip
from jbgs.io.images import read_mask, write_image
from jbgs.io.levels import BYTES, to_rgb8
from jbgs.io.models import Checkpoint, load_model, save_model
from jbgs.io.workspace import PRIVATE, Workspace, checksum, fingerprint
from jbgs.metrics import MOTION
from jbgs.ops.settings import override, to_json
from jbgs.pipeline import devices
from jbgs.pipeline.exports import EXPORTS
from jbgs.pipeline.inference import Block, check_size, segment_blocks
from jbgs.pipeline.monitor import Monitor
from jbgs.pipeline.scoring import Tally
from jbgs.pipeline.summary import Renderer, Summary, publish, sample_frames, thumbnail
from jbgs.pipeline.training import TrainingOptions, train_model


@dataclasses.dataclass(frozen=True)
class SegmentJob:
    clip: Clip
    out: Path
    method: Recipe | Path
    """A recipe to train by, or a model file."""
    options: TrainingOptions = dataclasses.field(default_factory=TrainingOptions)
    changes: dict[str, Any] = dataclasses.field(default_factory=dict)
    """Settings to override in a model file."""
    roi: Path | None = None
    exports: Collection[str] = ("masks", "backgrounds")
    truth: Truth | None = None
    training_clip: Clip | None = None
    """Frames to train on, if they are not the ones to segment."""
    folder: str = "."
    """Where under `out` the results go."""
    masks_folder: str | None = None
    sample: bool = False
    """Write `sample.png`, which needs `truth`."""
    renderer: Renderer | None = None

    def name(self, result: str) -> str:
        return (result == "masks" and self.masks_folder) or Path(self.folder, result).as_posix()

    @property
    def training_key(self) -> str:
        """Stands for all that shapes the weights. The decision does not, so it changes without retraining."""
        if isinstance(self.method, Path):
            return checksum(self.method)
        recipe, options = to_json(self.method) | {"decision": None}, self.options
        clip = self.training_clip or self.clip
        return fingerprint(clip.digest, recipe, options.seed, options.is_complex, options.levels)


def _trained(job: SegmentJob, recipe: Recipe, monitor: Monitor) -> Checkpoint:
    path = job.out / PRIVATE / "training" / f"{job.training_key}.safetensors"
    path.parent.mkdir(exist_ok=True)
    with filelock.FileLock(path.with_suffix(".lock")):
        checkpoint = train_model(job.training_clip or job.clip, recipe, job.options, monitor, path)
    return checkpoint._replace(model=override(checkpoint.model, {"recipe.decision": recipe.decision}))


def _observe(block: Block, wanted: set[int], summary: Summary, areas: list[float], tally: Tally | None) -> None:
    for i, mask in enumerate(block.result.masks):
        areas.append(np.count_nonzero(mask) / mask.size)
        if tally:
            tally.add(block.start + i, mask)
        if block.start + i in wanted:
            summary.samples[block.start + i] = {
                "Frame": thumbnail(block.frames[i]),
                "Background": thumbnail(block.result.backgrounds[i]),
                "Noise": thumbnail(block.result.noise[i], block.result.noise[i].max()),
                "Mask": thumbnail(mask, 1),
            }
            if tally and block.start + i in tally.truth.frames:
                summary.samples[block.start + i]["Truth"] = thumbnail(tally.truth.read(block.start + i))


def _strip(summary: Summary) -> np.ndarray:
    """The sample with the most labelled foreground, as one picture."""
    pictures = max(summary.samples.values(), key=lambda sample: np.count_nonzero(sample["Truth"] == MOTION))
    return np.hstack([to_rgb8(np.atleast_3d(picture), BYTES) for picture in pictures.values()])


def _write_results(job: SegmentJob, model: Model, region: Any, space: Workspace, monitor: Monitor) -> Summary:
    summary, areas, wanted = (
        Summary(),
        list[float](),
        sample_frames(job.truth.frames if job.truth else range(job.clip.count)),
    )
    tally = Tally(job.truth) if job.truth else None
    with contextlib.ExitStack() as stack:
        exports = (EXPORTS[name] for name in job.exports)
        sinks = [stack.enter_context(export(space.path(job.name(name)), job.clip)) for name, export in exports]
        for block in stack.enter_context(contextlib.closing(segment_blocks(model, job.clip, region, monitor))):
            for sink in sinks:
                sink(block)
            _observe(block, wanted, summary, areas, tally)
        with monitor.stage("write"):
            save_model(space.path(job.name("model.safetensors")), model)
            stack.close()
    scores = tally.scores() if tally else None
    if job.sample:
        write_image(space.path(job.name("sample.png")), _strip(summary))
    summary.curves["Foreground share by frame"] = {"share": np.array(areas)}
    summary.record = {"frames": len(areas), "scores": scores}
    return summary


def run_segment_job(job: SegmentJob, monitor: Monitor) -> dict[str, Any]:
    """Do what is left of a job, and return the content of its `run.json`."""
    region = None if job.roi is None else read_mask(job.roi)
    if region is not None:
        check_size(str(job.roi), region.shape, job.clip.size)
    if isinstance(job.method, Path):
        checkpoint = Checkpoint(override(load_model(job.method), job.changes), np.zeros(0), None)
        check_size(str(job.method), checkpoint.model.size, job.clip.size)
        recipe = checkpoint.model.recipe
    else:
        recipe = job.method
    names = [job.name(EXPORTS[name][0]) for name in job.exports]
    folders = [path for path, name in zip(names, job.exports, strict=True) if "." not in EXPORTS[name][0]]
    files = [*set(names) - set(folders), job.name("model.safetensors"), job.name("run.json")]
    files += [job.name("report.html")] if job.renderer else []
    files += [job.name("sample.png")] if job.sample else []
    environment = devices.environment()
    with monitor.stage("decode"):
        inputs = job.clip.digest, job.roi and checksum(job.roi), job.truth and job.truth.digest()
        key = fingerprint(
            job.training_key,
            to_json(recipe),
            inputs,
            sorted(files + folders),
            environment["versions"]["jbgs"],
        )

    with Workspace(job.out, key, f"job-{fingerprint(job.folder)}" if job.folder != "." else "job") as space:
        if space.finished():
            return json.loads((job.out / job.name("run.json")).read_bytes()) | {"reused": True}
        space.claim(files, folders, [*job.clip.files, *([job.roi] if job.roi else [])])
        if job.truth:
            job.truth.check(job.clip.size)
        if isinstance(job.method, Recipe):
            checkpoint = _trained(job, recipe, monitor)
        summary = _write_results(job, checkpoint.model, region, space, monitor)
        if len(checkpoint.losses):
            summary.curves["Loss by step"] = {"loss": checkpoint.losses}
        summary.record = {
            "format_version": 1,
            "command": "segment",
            "input": job.clip.name,
            "height": job.clip.size[0],
            "width": job.clip.size[1],
            **summary.record,
            "settings": to_json(checkpoint.model.recipe),
            "model": str(job.method) if isinstance(job.method, Path) else None,
            "roi": job.roi and str(job.roi),
            "levels": checkpoint.model.levels[1:],
            "seed": job.options.seed,
            **environment,
        }
        return publish(space, summary, job.folder, job.renderer, monitor)
