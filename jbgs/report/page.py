"""`report.html`: one page that needs no other file and runs no script."""

import base64
import io
from collections.abc import Iterator
from importlib import resources
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from jbgs.io.clip import Damage, notices
from jbgs.report.summary import Summary

_POINTS = 600


def _data_url(picture: np.ndarray) -> str:
    kind, file = "jpeg" if picture.ndim == 3 else "png", io.BytesIO()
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


def _flatten(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict):
        yield name, f"{value:.5g}" if isinstance(value, float) else value
        return
    for key, item in value.items():
        if key not in ("type", "curve") and item is not None:
            yield from _flatten(item, f"{name}.{key}" if name else key)


def render(summary: Summary) -> str:
    source = resources.files("jbgs.report").joinpath("report.html.jinja").read_text("utf-8")
    record = dict(summary.record)
    sections = {name.capitalize(): record.pop(name, None) for name in ("scores", "seconds", "settings")}
    record.pop("frame_numbers", None)
    faults = notices([Damage(**place) for place in record.pop("damage", ())], record.pop("left_out", ()), most=50)
    return jinja2.Template(source, autoescape=True, trim_blocks=True).render(
        record=record,
        notices=faults,
        scores=sections["Scores"],
        samples={i + 1: {name: _data_url(x) for name, x in row.items()} for i, row in summary.samples.items()},
        looks=_looks(summary),
        charts={title: _chart(lines) for title, lines in summary.curves.items()},
        tables={title: list(_flatten(part)) for title, part in (sections | {"Run": record}).items() if part},
    )
