"""What a job gathers for its record and its report."""

import dataclasses
import json
import math
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, UInt8

from jbgs.io.workspace import Workspace
from jbgs.pipeline.monitor import Monitor

SAMPLES = 6


@dataclasses.dataclass
class Summary:
    record: dict[str, Any] = dataclasses.field(default_factory=dict)
    """The content of `run.json`."""
    samples: dict[int, dict[str, UInt8[np.ndarray, "height width *channel"]]] = dataclasses.field(default_factory=dict)
    """By frame, from 0: pictures by caption."""
    curves: dict[str, dict[str, Float[np.ndarray, " x"]]] = dataclasses.field(default_factory=dict)
    """By chart: lines by name."""


Renderer = Callable[[Summary], str]


def sample_frames(frames: Collection[int]) -> set[int]:
    """The middle frame of each of a few equal stretches."""
    ordered = sorted(frames)
    return {ordered[int((i + 0.5) * len(ordered) / SAMPLES)] for i in range(SAMPLES)}


def thumbnail(image: np.ndarray, white: float = 255) -> UInt8[np.ndarray, "height width *channel"]:
    """A small copy, in which the value `white` is 255."""
    step = math.ceil(max(image.shape[:2]) / 480)
    return np.clip(image[::step, ::step] * (255 / max(white, 1e-9)), 0, 255).round().astype(np.uint8)


def publish(
    space: Workspace, summary: Summary, folder: str, renderer: Renderer | None, monitor: Monitor
) -> dict[str, Any]:
    """Write the report and `run.json`, put all results in place, and return the record."""
    report, record = (Path(folder, name).as_posix() for name in ("report.html", "run.json"))
    summary.record["seconds"] = {stage: round(seconds, 3) for stage, seconds in monitor.seconds.items()}
    with monitor.stage("write"):
        if renderer:
            space.path(report).write_text(renderer(summary), "utf-8", errors="replace")
        space.path(record).write_text(json.dumps(summary.record, indent=1))
        space.publish(last=record)
    return summary.record
