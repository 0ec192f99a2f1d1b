"""What a job gathers for its record and its report."""

import dataclasses
import math
from collections.abc import Collection
from typing import Any

import numpy as np
from jaxtyping import Float, UInt8

from jbgs.report.motion import Motion

SAMPLES = 6


@dataclasses.dataclass
class Summary:
    record: dict[str, Any] = dataclasses.field(default_factory=dict)
    """The content of `run.json`."""
    samples: dict[int, dict[str, UInt8[np.ndarray, "height width *channel"]]] = dataclasses.field(default_factory=dict)
    """By frame, from 0: pictures by caption."""
    scale: str = ""
    """What black and white stand for in the samples, if they are not the input's own."""
    projections: dict[str, UInt8[np.ndarray, "height width"]] = dataclasses.field(default_factory=dict)
    """Pictures of all frames at once, by caption."""
    curves: dict[str, dict[str, Float[np.ndarray, " x"]]] = dataclasses.field(default_factory=dict)
    """By chart: lines by name."""
    looks: list[UInt8[np.ndarray, "height width 3"]] = dataclasses.field(default_factory=list)
    """A picture of each of the model's backgrounds, if its method offers them."""
    look_by_frame: list[int] = dataclasses.field(default_factory=list)
    """Which of them served each frame."""
    motion: Motion | None = None
    """What moved, if the job followed objects."""


def sample_frames(frames: Collection[int]) -> set[int]:
    """The middle frame of each of a few equal stretches."""
    ordered = sorted(frames)
    return {ordered[int((i + 0.5) * len(ordered) / SAMPLES)] for i in range(SAMPLES)}


def thumbnail(image: np.ndarray, white: float = 255) -> UInt8[np.ndarray, "height width *channel"]:
    """A small copy, in which the value `white` is 255."""
    step = math.ceil(max(image.shape[:2]) / 480)
    return np.clip(image[::step, ::step] * (255 / max(white, 1e-9)), 0, 255).round().astype(np.uint8)
