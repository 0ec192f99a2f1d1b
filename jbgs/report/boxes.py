"""Boxes and identities, drawn on a picture."""

import functools
from collections.abc import Iterable

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageColor, ImageDraw, ImageFont

from jbgs.objects import Object

_font = functools.cache(ImageFont.load_default)


def colour(id: int) -> str:
    """Hues that are a golden angle apart, so that identities near each other differ most."""
    return f"hsl({(id * 137 - 17) % 360}, 90%, 62%)"


def with_boxes(
    picture: UInt8[np.ndarray, "height width *channel"], objects: Iterable[Object], step: int = 1
) -> UInt8[np.ndarray, "height width 3"]:
    """`picture` has one pixel in `step` of the frame."""
    image = Image.fromarray(picture).convert("RGB")
    draw, line = ImageDraw.Draw(image), max(round(min(image.size) / 400), 1)
    font = _font(6 + 5 * line)
    for thing in objects:
        left, top = thing.left // step - line, thing.top // step - line
        right, bottom = (thing.left + thing.width - 1) // step + line, (thing.top + thing.height - 1) // step + line
        ink = ImageColor.getrgb(colour(thing.id))
        draw.rectangle((left, top, right, bottom), outline=ink, width=line)
        _, _, width, height = font.getbbox(str(thing.id))
        x, y = max(min(left, image.width - width - 2), 0), max(top - height - 2, 0)
        draw.rectangle((x, y, x + width + 1, y + height + 1), ink)
        draw.text((x + 1, y), str(thing.id), "black", font)
    return np.asarray(image)
