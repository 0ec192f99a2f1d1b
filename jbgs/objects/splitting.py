"""Dividing one blob among the objects that have run together in it."""

import numpy as np
from jaxtyping import Bool, Float

from jbgs.objects.blobs import Blobs, Runs, measure

Spreads = Float[np.ndarray, "object 2 2"]
_ROUNDS = 2
"""More rounds follow the blob more and the motion less, and so swap more identities."""
_ENOUGH_PIXELS = 2000
_RIM = 4
"""A filled ellipse ends at this squared Mahalanobis distance."""


def _claims(
    pixels: np.ndarray, centres: Float[np.ndarray, "object 2"], spreads: Spreads
) -> Bool[np.ndarray, "object pixel"]:
    """A pixel belongs to every ellipse that covers it, or else to the nearest.

    If each pixel had one owner, two objects that pass over each other would seem to bounce.
    """
    x, y = pixels[:, 0] - centres[:, :1], pixels[:, 1] - centres[:, 1:]
    a, b, _, c = np.linalg.inv(spreads).reshape(-1, 4).T[..., None]
    distance = a * x * x + 2 * b * x * y + c * y * y
    claims = distance <= np.maximum(distance.min(axis=0), _RIM)
    claims[np.arange(len(centres)), distance.argmin(axis=1)] = True
    return claims


def _turned(axes: Float[np.ndarray, "object 2"], like: Spreads) -> Spreads:
    turn = np.linalg.eigh(like)[1]
    return (turn * axes[:, None]) @ turn.swapaxes(1, 2)


def split(
    blob: Runs, centres: Float[np.ndarray, "object 2"], axes: Float[np.ndarray, "object 2"], last: Spreads
) -> Blobs:
    """Each object's part. Its ellipse starts at its expected centre, lying as it did last. It may move and turn."""
    pixels, spreads = blob.pixels(), _turned(axes, last)
    some = pixels[:: len(pixels) // _ENOUGH_PIXELS + 1].astype(float)
    squares = (some[:, :, None] * some[:, None]).reshape(-1, 4)
    for _ in range(_ROUNDS):
        claims = _claims(some, centres, spreads)
        weights = claims / claims.sum(axis=1, keepdims=True)
        centres = weights @ some
        spreads = _turned(axes, (weights @ squares).reshape(-1, 2, 2) - centres[:, :, None] * centres[:, None])
    return measure(Runs.of_pixels(pixels, _claims(pixels, centres, spreads)))
