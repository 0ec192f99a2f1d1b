"""Sheets of sample pictures, like figure 5 of the AE-NE paper."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageDraw

from jbgs.datasets.video import Video
from jbgs.io.images import read_image
from jbgs.pipeline.experiment import Run


def grid(rows: Sequence[tuple[str, dict[str, np.ndarray]]], height: int = 160) -> UInt8[np.ndarray, "height width 3"]:
    """Named rows of captioned pictures."""
    margin, text = 6, 18
    images = [[Image.fromarray(x) for x in pictures.values()] for _, pictures in rows]
    width = max(round(height * row[0].width / row[0].height) for row in images)
    size = max(map(len, images)) * (width + margin) + margin, len(rows) * (height + text + margin) + margin
    sheet = Image.new("RGB", size, "white")
    draw = ImageDraw.Draw(sheet)
    for i, (name, pictures) in enumerate(rows):
        for j, (caption, image) in enumerate(zip(pictures, images[i], strict=True)):
            left, top = margin + j * (width + margin), margin + i * (height + text + margin)
            draw.text((left, top), caption if j else f"{name}: {caption}", "black", font_size=13)
            sheet.paste(image.resize((max(round(height * image.width / image.height), 1), height)), (left, top + text))
    return np.asarray(sheet)


def sample_sheet(videos: Sequence[Video], run: Run, out: Path) -> UInt8[np.ndarray, "height width 3"]:
    """For each video, the strip that its job saved."""
    strips = [(video.name, read_image(out / run.place("videos", video) / "sample.png")) for video in videos]
    captions = "frame", "background", "noise", "mask", "truth"
    return grid([(name, dict(zip(captions, np.hsplit(strip, len(captions)), strict=True))) for name, strip in strips])
