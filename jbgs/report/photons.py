"""What the report shows of photon-limited video. All its samples have one scale of brightness."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from numpy.typing import ArrayLike

from jbgs.report.summary import SAMPLES, Summary, thumbnail

Picture = Float[np.ndarray, "height width"]
_DIRECTIONS = "right", "up right", "up", "up left", "left", "down left", "down", "down right"


class Separated(NamedTuple):
    """The results of one frame."""

    background: Picture
    foreground: Picture
    mask: Bool[np.ndarray, "height width"]

    @property
    def scene(self) -> Picture:
        return self.background + self.foreground


class Overview(NamedTuple):
    """Of all frames."""

    brightest: Picture
    most_added: Picture
    marked: Picture
    """The share of the frames in which each pixel was in the mask."""
    activity: Float[np.ndarray, "frame 2"]
    """The share of the pixels in the mask, and the photons by which they differ from the background."""

    @property
    def white(self) -> float:
        return _white(self.brightest, 0.99)

    def telling_frames(self) -> list[int]:
        """The most active frame of each of a few equal stretches, or its middle one if all are alike."""
        stretches = np.array_split(np.arange(len(self.activity)), min(SAMPLES, len(self.activity)))
        from_the_middle = (np.roll(rows, len(rows) // 2) for rows in stretches)
        return [int(rows[self.activity[rows, 1].argmax()]) for rows in from_the_middle]


def _white(pictures: ArrayLike, share: float) -> float:
    """The photons that are shown as white. A few hot pixels do not darken all the rest."""
    return max(float(np.quantile(np.asarray(pictures), share)), 1e-9)


def overview(frames: Iterable[Separated], shape: tuple[int, ...]) -> Overview:
    """`shape` is that of all frames together."""
    (brightest, most_added, marked), activity = np.zeros((3, *shape[1:]), np.float32), np.zeros((shape[0], 2))
    for row, frame in zip(activity, frames, strict=True):
        np.maximum(brightest, frame.scene, out=brightest)
        np.maximum(most_added, frame.foreground, out=most_added)
        marked += frame.mask
        row[:] = frame.mask.mean(), np.abs(frame.foreground[frame.mask]).sum()
    return Overview(brightest, most_added, marked / shape[0], activity)


def motion_name(down: float, right: float) -> str:
    if not (speed := math.hypot(down, right)):
        return "still"
    return f"{_DIRECTIONS[round(math.atan2(-down, right) / (math.pi / 4))]}, {speed:.2g} px a frame"


def _by_motion(
    weights: Float[np.ndarray, "frame expert"], motions: Float[np.ndarray, "expert 2"]
) -> dict[str, np.ndarray]:
    # A copy, since Windows cannot move a folder while one of its files is mapped.
    lines = np.array(weights).T
    return {f"{i}: {motion_name(*motion)}": line for i, (motion, line) in enumerate(zip(motions, lines, strict=True))}


def summarise(
    whole: Overview,
    samples: Mapping[int, tuple[Picture, Separated]],
    series: Mapping[str, np.ndarray],
    drifts: Float[np.ndarray, "expert 2"],
) -> Summary:
    """`samples` has the counts and the results of a few frames, and `series` the arrays without pixels, by name."""
    summary = Summary()
    white = _white([frame.scene for _, frame in samples.values()], 0.998)
    summary.scale = f"In all rows, black is 0 and white is {white:.3g} photons. In the foreground, grey is 0."
    for position, (counts, frame) in samples.items():
        summary.samples[position] = {
            "Raw frame": thumbnail(counts, white),
            "Denoised scene": thumbnail(frame.scene, white),
            "Background": thumbnail(frame.background, white),
            "Foreground": thumbnail(frame.foreground + white / 2, white),
            "Mask": thumbnail(frame.mask, 1),
        }
    summary.projections = {
        f"Maximum projection; white is {whole.white:.3g} photons": thumbnail(whole.brightest, whole.white),
        "Maximum projection of the foreground, likewise": thumbnail(whole.most_added, whole.white),
        f"Time in the mask; white is {whole.marked.max():.1%}": thumbnail(whole.marked, whole.marked.max()),
    }
    summary.curves["Activity: share of pixels"] = {"share": whole.activity[:, 0]}
    summary.curves["Activity: photons"] = {"photons": whole.activity[:, 1]}
    summary.curves["Camera, in px a frame"] = {"speed": np.hypot(*series["camera_motion"].T)}
    # An expert's motion changes, so it is named by the one that it had when it mattered.
    use = series["foreground_weights"] * (whole.activity[:, :1] + 1e-9)
    motions = np.einsum("te,tex->ex", use, series["foreground_motions"]) / use.sum(axis=0)[:, None].clip(1e-30)
    summary.curves["Foreground experts"] = _by_motion(series["foreground_weights"], motions)
    summary.curves["Background experts"] = _by_motion(series["background_weights"], drifts)
    return summary
