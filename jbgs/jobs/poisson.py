"""Streaming a clip through DFS into a folder of results, in constant memory."""

import contextlib
import dataclasses
import itertools
import math
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import jax
import numpy as np

from jbgs import dfs
from jbgs.dfs.stream import DEFAULT
from jbgs.io.clip import Clip
from jbgs.io.dfs_state import load_state, save_state
from jbgs.io.images import read_mask
from jbgs.io.levels import to_rgb8
from jbgs.io.photons import Detector, estimate_detector, intensity, to_counts
from jbgs.io.stacks import NpyWriter
from jbgs.io.workspace import Workspace
from jbgs.jobs.exports import mask_path, write_mask
from jbgs.jobs.lifecycle import Job, Work
from jbgs.jobs.tracking import Follower
from jbgs.report.summary import Summary, sample_frames, thumbnail
from jbgs.runtime.monitor import Monitor
from jbgs.runtime.overlap import WriteBehind, batched, read_ahead
from jbgs.settings import to_json

CHECKPOINT_SECONDS = 30.0
_ARRAYS = "background", "foreground", "background_weights", "foreground_weights"


@dataclasses.dataclass(frozen=True)
class PoissonJob(Job):
    config: dfs.Adaptive | dfs.Published = DEFAULT
    gain: float | None = None
    offset: float | None = None

    command = "poisson"
    possible_results = (*(f"{name}.npy" for name in _ARRAYS), "state.safetensors", "masks")

    def results(self, earlier: Collection[str]) -> list[str]:
        return list(self.possible_results)

    def prepare(self, results: Collection[str], monitor: Monitor) -> Work:
        def compute(space: Workspace) -> Summary:
            with monitor.stage("decode"):
                detector = _detector(self)
            count = _stream(self, detector, space, monitor)
            summary = _summary(count, space)
            summary.record = {"frames": count, **detector._asdict(), "settings": to_json(self.config)}
            if follower := self.follower(results, space):
                with follower, monitor.stage("track", count) as report:
                    _follow(self.clip, follower, summary, space, report)
            return summary

        return Work([self.config, self.gain, self.offset], compute)


@jax.jit(donate_argnums=0)
def _advance(state: dfs.State, frames: jax.Array, count: int, config: Any) -> tuple[dfs.State, dict[str, jax.Array]]:
    """The first `count` frames of a block, so that one program serves the last block too."""

    def step(state: dfs.State, counts: jax.Array) -> tuple[dfs.State, dict[str, jax.Array]]:
        state, estimates = dfs.step(state, counts, config)
        return state, {name: getattr(estimates, name) for name in (*_ARRAYS, "mask")}

    def store(i: jax.Array, carry: tuple[dfs.State, dict[str, jax.Array]]) -> Any:
        state, new = step(carry[0], frames[i])
        return state, jax.tree.map(lambda kept, x: kept.at[i].set(x), carry[1], new)

    empty = jax.tree.map(
        lambda x: jax.numpy.zeros((len(frames), *x.shape), x.dtype), jax.eval_shape(step, state, frames[0])[1]
    )
    return jax.lax.fori_loop(0, count, store, (state, empty))


def _detector(job: PoissonJob) -> Detector:
    stride = math.ceil(math.sqrt(math.prod(job.clip.size) / 10_000))
    lit = (frame for frame in job.clip if frame.any())
    sample = [intensity(frame[::stride, ::stride]).ravel() for frame in itertools.islice(lit, 200)]
    return estimate_detector(np.array(sample, ndmin=2), job.gain, job.offset)


def _counts(clip: Clip, detector: Detector) -> Iterator[tuple[int, np.ndarray]]:
    """Each frame's place in the clip, and its photons."""
    return ((origin.position, to_counts(intensity(frame), detector, str(origin))) for origin, frame in clip.frames())


def _stream(job: PoissonJob, detector: Detector, space: Workspace, monitor: Monitor) -> int:
    """Write the arrays and masks, from the last checkpoint on. Returns the number of frames."""
    saved = {int(path.stem): path for path in space.scratch.glob("*.safetensors")}
    done = max(saved, default=0)
    state = jax.device_put(
        load_state(saved[done]) if done else jax.jit(dfs.init, static_argnums=0)(job.clip.size, job.config)
    )
    length = max(1, min(1_000_000 // math.prod(job.clip.size), 256))
    with monitor.stage("compile"):
        block = jax.ShapeDtypeStruct((length, *job.clip.size), np.float32)
        program = _advance.lower(state, block, length, job.config).compile()
    shapes = {name: program.out_info[1][name].shape[1:] for name in _ARRAYS}

    def write(positions: tuple[int, ...], results: dict[str, jax.Array]) -> None:
        for name, file in files.items():
            file.write(np.asarray(results[name])[: len(positions)])
        for position, mask in zip(positions, np.asarray(results["mask"]), strict=False):
            write_mask(masks, position, mask)

    with contextlib.ExitStack() as stack:
        writers = {name: NpyWriter(space.path(f"{name}.npy"), shapes[name], np.float32, done) for name in _ARRAYS}
        files = {name: stack.enter_context(contextlib.closing(writer)) for name, writer in writers.items()}
        masks, writer, last = space.path("masks"), stack.enter_context(WriteBehind()), time.monotonic()
        report = stack.enter_context(monitor.stage("infer", job.clip.count, done))
        for part in read_ahead(batched(itertools.islice(_counts(job.clip, detector), done, None), length)):
            positions, frames = zip(*part, strict=True)
            state, results = program(state, np.resize(frames, block.shape), len(frames), job.config)
            writer.submit(write, positions, results)
            done += len(frames)
            report(done)
            if time.monotonic() - last > CHECKPOINT_SECONDS:
                writer.wait()
                earlier, last = list(space.scratch.glob("*.safetensors")), time.monotonic()
                save_state(space.scratch / f"{done}.safetensors", state)
                for path in earlier:
                    path.unlink()
    save_state(space.path("state.safetensors"), state)
    return done


def _follow(clip: Clip, follower: Follower, summary: Summary, space: Workspace, report: Callable[[int], None]) -> None:
    """Track from the written masks, so that a resumed run gives the same. Pictures show the reconstruction."""
    background, foreground = (np.load(space.path(f"{name}.npy"), mmap_mode="r") for name in _ARRAYS[:2])
    white = max(_white(background[row], foreground[row]) for row in sample_frames(range(len(background))))
    rows: dict[int, int] = {}

    def picture(row: int) -> np.ndarray:
        return to_rgb8((background[row] + foreground[row])[..., None], (0, max(white, 1e-9)))

    def pictures(positions: Iterable[int]) -> Iterator[tuple[int, np.ndarray]]:
        return ((position, picture(rows[position])) for position in positions if position in rows)

    for row, (origin, _) in enumerate(clip.frames()):
        rows[origin.position] = row
        follower.add(origin, picture(row), read_mask(mask_path(space.path("masks"), origin.position)))
        report(row + 1)
    follower.finish(summary, pictures)


def _white(background: np.ndarray, foreground: np.ndarray) -> float:
    return float(np.quantile(background + np.maximum(foreground, 0), 0.999))


def _summary(count: int, space: Workspace) -> Summary:
    summary, wanted = Summary(), sample_frames(range(count))
    arrays = {name: np.load(space.path(f"{name}.npy"), mmap_mode="r") for name in _ARRAYS}
    masks = sorted(space.path("masks").glob("bin*.png"))
    for index in sorted(wanted):
        background, foreground = arrays["background"][index], arrays["foreground"][index]
        white = _white(background, foreground)
        summary.samples[index] = {
            "Reconstruction": thumbnail(background + foreground, white),
            "Background": thumbnail(background, white),
            "Foreground (grey is 0)": thumbnail(foreground + white, 2 * white),
            "Mask": thumbnail(read_mask(masks[index]), 1),
        }
    for bank in ("background", "foreground"):
        # A copy, since Windows cannot move a folder while one of its files is mapped.
        weights = np.array(arrays[f"{bank}_weights"][:: math.ceil(count / 20_000)])
        summary.curves[f"{bank.capitalize()} experts' weights"] = {f"expert {i}": w for i, w in enumerate(weights.T)}
    return summary
