"""`report.html`: one page that needs no other file and runs no script."""

import base64
import functools
import io
from collections.abc import Iterator
from importlib import resources
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from jbgs.io.damage import Damage, notices
from jbgs.objects import Event
from jbgs.report.boxes import colour
from jbgs.report.motion import MOST_PATHS, Motion
from jbgs.report.summary import Summary

_POINTS = 600


def _data_url(picture: np.ndarray) -> str:
    kind, file = "jpeg" if picture.shape[2:] == (3,) else "png", io.BytesIO()
    Image.fromarray(picture).save(file, kind, quality=85)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def _chart(lines: dict[str, np.ndarray]) -> dict[str, Any]:
    """Lines in a 100×100 box. A long line shows the peak of each stretch, so brief events stay visible."""
    length = len(next(iter(lines.values())))
    starts = np.unique(np.linspace(0, length - 1, _POINTS).astype(int))
    peaks = {name: np.maximum.reduceat(values, starts) for name, values in lines.items()}
    top = max(float(values.max()) for values in peaks.values()) or 1.0
    xs = 100 * starts / max(length - 1, 1)
    points = {
        name: " ".join(f"{x:.2f},{100 - 100 * y / top:.2f}" for x, y in zip(xs, values, strict=True))
        for name, values in peaks.items()
    }
    return {"points": points, "top": f"{top:.3g}", "length": length}


def _looks(summary: Summary) -> list[dict[str, Any]]:
    """For each of several looks: its picture, its share of the frames, and when it held, in percent of the clip."""
    if summary.record.get("looks", 1) < 2:
        return []
    by_frame, looks = np.array(summary.look_by_frame), []
    stretches = min(len(by_frame), _POINTS)
    for look in range(summary.record["looks"]):
        held = np.zeros(stretches, bool)
        held[np.flatnonzero(by_frame == look) * stretches // len(by_frame)] = True
        edges = np.flatnonzero(np.diff(held, prepend=False, append=False)).reshape(-1, 2) * 100 / stretches
        picture = _data_url(summary.looks[look]) if look < len(summary.looks) else None
        spans = [(f"{start:.2f}", f"{end - start:.2f}") for start, end in edges]
        looks.append({"picture": picture, "share": f"{np.mean(by_frame == look):.1%}", "spans": spans})
    return looks


def _when(frame: int, seconds: float | None) -> str:
    if seconds is None:
        return f"frame {frame}"
    minutes, tenths = divmod(round(10 * seconds), 600)
    return (f"{minutes // 60}:{minutes % 60:02d}" if minutes >= 60 else f"{minutes}") + f":{tenths / 10:04.1f}"


def _motion(motion: Motion, backdrop: np.ndarray | None) -> dict[str, Any] | None:
    """Events are placed in percent of the clip, and paths in pixels."""
    if not (motion.first and motion.last):
        return None
    frames = motion.last.frame

    def shown(event: Event) -> dict[str, Any]:
        start, end = _when(event.first_frame, event.start_seconds), _when(event.last_frame, event.end_seconds)
        return {
            "number": event.event,
            "when": f"{start} to {end}",
            "left": f"{100 * (event.first_frame - 1) / frames:.3f}",
            "width": f"{max(100 * (event.last_frame - event.first_frame + 1) / frames, 0.15):.3f}",
            "picture": _data_url(motion.pictures[event]) if event in motion.pictures else None,
        }

    longest = sorted(sorted(motion.paths, key=lambda id: -len(motion.paths[id]))[:MOST_PATHS])
    # A pixel's centre lies half a pixel inside the picture, and a path of one point is drawn as a dot.
    paths = {id: [f"{x + 0.5:.1f},{y + 0.5:.1f}" for x, y in motion.paths[id][:1] + motion.paths[id]] for id in longest}
    return {
        "ends": [_when(moment.frame, moment.seconds) for moment in (motion.first, motion.last)],
        "events": [shown(event) for event in motion.events],
        "pictured": len(motion.pictures),
        "paths": [{"id": id, "colour": colour(id), "points": " ".join(points)} for id, points in paths.items()],
        "backdrop": None if backdrop is None else _data_url(backdrop),
        "heat": _data_url(motion.heat_map()),
        "outlines": _data_url(motion.zone_outlines()) if motion.zones else None,
        "zones": motion.totals,
    }


def _flatten(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict):
        yield name, f"{value:.5g}" if isinstance(value, float) else value
        return
    for key, item in value.items():
        if key not in ("type", "curve") and item is not None:
            yield from _flatten(item, f"{name}.{key}" if name else key)


@functools.cache
def _template() -> jinja2.Template:
    source = resources.files("jbgs.report").joinpath("report.html.jinja").read_text("utf-8")
    return jinja2.Template(source, autoescape=True, trim_blocks=True)


def render(summary: Summary) -> str:
    record = dict(summary.record)
    sections = {name.capitalize(): record.pop(name, None) for name in ("scores", "seconds", "settings")}
    record.pop("frame_numbers", None)
    faults = notices([Damage(**place) for place in record.pop("damage", ())], record.pop("left_out", ()), most=50)
    return _template().render(
        record=record,
        notices=faults,
        scores=sections["Scores"],
        samples={i + 1: {name: _data_url(x) for name, x in row.items()} for i, row in summary.samples.items()},
        scale=summary.scale,
        projections={name: _data_url(x) for name, x in summary.projections.items()},
        looks=_looks(summary),
        motion=summary.motion and _motion(summary.motion, next(iter(summary.samples.values()), {}).get("Background")),
        charts={title: _chart(lines) for title, lines in summary.curves.items()},
        tables={title: list(_flatten(part)) for title, part in (sections | {"Run": record}).items() if part},
    )
