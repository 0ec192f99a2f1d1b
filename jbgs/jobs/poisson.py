"""From a clip of photon-limited video to a folder of results."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

import numpy as np

from jbgs.dfs import Adaptive
from jbgs.dfs.stream import DEFAULT
from jbgs.io.clip import Clip, Frame
from jbgs.io.hyperstack import write_hyperstack
from jbgs.io.images import read_mask
from jbgs.io.levels import to_rgb8
from jbgs.io.photons import Detector, estimate_detector, intensity, sampled_positions, to_counts
from jbgs.io.workspace import Workspace
from jbgs.jobs.exports import mask_path
from jbgs.jobs.lifecycle import Job, Work
from jbgs.jobs.sweeps import PICTURES, SERIES, STATE, Sweeps
from jbgs.jobs.tracking import Follower
from jbgs.report.photons import Separated, overview, summarise
from jbgs.report.summary import Summary
from jbgs.runtime.monitor import Monitor
from jbgs.settings import to_json

_ALWAYS = *(f"{name}.npy" for name in (*PICTURES, *SERIES)), "scene.tif", STATE, "masks"
_MORE_STACKS = "background.tif", "foreground.tif", "mask.tif"


@dataclasses.dataclass(frozen=True)
class PoissonJob(Job):
    config: Adaptive = DEFAULT
    gain: float | None = None
    offset: float | None = None
    causal: bool = False
    """Use no later frame for a frame's results."""
    tiff: bool = False
    """Write the background, the foreground and the masks as TIFF stacks too."""

    command = "poisson"
    possible_results = (*_ALWAYS, *_MORE_STACKS)

    def results(self, earlier: Collection[str]) -> list[str]:
        return [*_ALWAYS, *(name for name in _MORE_STACKS if self.tiff or name in earlier)]

    def prepare(self, results: Collection[str], monitor: Monitor) -> Work:
        return Work(
            [self.config, self.gain, self.offset, self.causal], lambda space: self._compute(results, space, monitor)
        )

    def _compute(self, results: Collection[str], space: Workspace, monitor: Monitor) -> Summary:
        clip, positions = self.clip, list[int]()
        with monitor.stage("decode"):
            sample = (intensity(frame) for _, frame in clip.take(sampled_positions(clip.count, clip.size)))
            detector = estimate_detector(sample, self.gain, self.offset)

        def counts() -> Iterator[tuple[int, np.ndarray]]:
            for origin, frame in clip.frames():
                positions.append(origin.position)
                yield origin.position, _photons(frame, detector, str(origin))

        sweeps = Sweeps(clip.size, self.config, self.causal, space, monitor)
        count = sweeps.forward(counts(), clip.count)
        if not self.causal:
            sweeps.backward(count)
        with monitor.stage("write"):
            written = _Written(space, positions)
            whole = overview(map(written.frame, range(count)), written.shape)
            for name in (name for name in results if name.endswith(".tif")):
                written.write_stack(name, whole.white, clip.rate)
            rows = {positions[row]: row for row in whole.telling_frames()}
            samples = {
                i: (_photons(frame, detector, clip.name), written.frame(rows[i])) for i, frame in clip.take(rows)
            }
            series = {name: np.load(space.path(f"{name}.npy"), mmap_mode="r") for name in SERIES}
            drifts = getattr(
                self.config.background_dynamics, "velocities", [(0, 0)] * len(self.config.background_dynamics)
            )
            summary = summarise(whole, samples, series, np.array(drifts))
        summary.record = {
            "frames": count,
            **detector._asdict(),
            "causal": self.causal,
            "settings": to_json(self.config),
        }
        if follower := self.follower(results, space):
            with follower, monitor.stage("track", count) as report:
                _follow(clip, follower, summary, written, whole.white, report)
        return summary


def _photons(frame: Frame, detector: Detector, where: str) -> np.ndarray:
    return to_counts(intensity(frame), detector, where)


class _Written:
    """The results as the sweeps left them. All else is made from these, so that a resumed run gives the same."""

    def __init__(self, space: Workspace, positions: Sequence[int]) -> None:
        self._space, self._positions, self._masks = space, positions, space.path("masks")
        self._background, self._foreground = (np.load(space.path(f"{name}.npy"), mmap_mode="r") for name in PICTURES)
        self.shape: tuple[int, ...] = self._background.shape

    def mask(self, row: int) -> np.ndarray:
        return read_mask(mask_path(self._masks, self._positions[row]))

    def scene(self, row: int) -> np.ndarray:
        return self._background[row] + self._foreground[row]

    def frame(self, row: int) -> Separated:
        return Separated(self._background[row], self._foreground[row], self.mask(row))

    def write_stack(self, name: str, white: float, rate: float | None) -> None:
        stacks: dict[str, tuple[Callable[[int], np.ndarray], type, tuple[float, float]]] = {
            "scene.tif": (self.scene, np.float32, (0, white)),
            "background.tif": (self._background.__getitem__, np.float32, (0, white)),
            "foreground.tif": (self._foreground.__getitem__, np.float32, (-white / 2, white / 2)),
            "mask.tif": (lambda row: self.mask(row) * np.uint8(255), np.uint8, (0, 255)),
        }
        read, dtype, shown = stacks[name]
        write_hyperstack(self._space.path(name), map(read, range(self.shape[0])), self.shape, dtype, shown, rate)


def _follow(
    clip: Clip, follower: Follower, summary: Summary, written: _Written, white: float, report: Callable[[int], None]
) -> None:
    """Pictures show the denoised scene."""
    rows: dict[int, int] = {}

    def picture(row: int) -> np.ndarray:
        return to_rgb8(written.scene(row)[..., None], (0, white))

    def pictures(positions: Iterable[int]) -> Iterator[tuple[int, np.ndarray]]:
        return ((position, picture(rows[position])) for position in positions if position in rows)

    for row, (origin, _) in enumerate(clip.frames()):
        rows[origin.position] = row
        follower.add(origin, picture(row), written.mask(row))
        report(row + 1)
    follower.finish(summary, pictures)
