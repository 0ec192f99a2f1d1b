"""Sheets of sample pictures, like figure 5 of the AE-NE paper."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageDraw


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
