"""How surveyed frames lie on each other, and whether the camera moves at all.

Every picture is stretched to one size first, so the same programs serve every clip.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt8

from jbgs.fast import registration
from jbgs.fast.registration import Features
from jbgs.fast.survey.steps import compiled
from jbgs.ops.host import blur, gradient, resize

_SIZE, _PARTS = (120, 160), 6
_SEARCHED_AT_ONCE = 64
_LEAST_MOVED, _MANY_MOVED, _MANY_STILL = 8, 18, 6
"""Of the 36 parts of a picture."""
_LEAST_DETAIL, _STILL_SHIFT = 0.004, 0.25
Pictures = UInt8[np.ndarray, "frame 4 height width"]


class Relations(NamedTuple):
    """From some pictures to others."""

    homography: Float[np.ndarray, "pair 3 3"]
    """In the coordinates of the stretched pictures."""
    fit: Float[np.ndarray, " pair"]
    zoom: Float[np.ndarray, " pair"]
    moved: Int[np.ndarray, " pair"]
    still: Int[np.ndarray, " pair"]


def _grey(picture: UInt8[np.ndarray, "4 height width"]) -> Float[np.ndarray, "rows columns"]:
    return resize(picture[:3].sum(axis=0, dtype=np.uint16), _SIZE) / (3 * 255)


@compiled
def _features(grey: Float[Array, "rows columns"]) -> Features:
    return registration.features(jnp.stack([grey] * 3), _SIZE)


def features(picture: UInt8[np.ndarray, "4 height width"]) -> Features:
    return _features(_grey(picture))


@compiled
def _relate(a: Features, b: Features) -> tuple[Array, ...]:
    homography = registration.align(a, b, registration.search(a, b.thumbnail[None])[1][0], iterations=10)
    fit, zoom = registration.fit(a, b, homography), registration.distance(homography)[1]
    return homography, fit, zoom, *registration.camera_votes(a, b, homography)


def relate(pairs: Sequence[tuple[Features, Features]]) -> Relations:
    """The device is given all pairs before any result is waited for."""
    return Relations(*map(np.stack, zip(*jax.device_get([_relate(*pair) for pair in pairs]), strict=True)))


def unstretched(homographies: Float[np.ndarray, "pair 3 3"], size: Sequence[int]) -> Float[np.ndarray, "pair 3 3"]:
    """For pictures of this size."""
    scale = np.append(np.divide(size, max(size)) / np.divide(_SIZE, max(_SIZE)), 1).astype(np.float32)
    return homographies * scale[:, None] / scale


_search = compiled(registration.search)


class Gallery:
    """Pictures among which others are sought."""

    def __init__(self, pictures: Sequence[Features]) -> None:
        self._count, thumbnails = len(pictures), np.stack(jax.device_get([x.thumbnail for x in pictures]))
        filled = np.pad(thumbnails, [(0, -self._count % _SEARCHED_AT_ONCE), (0, 0), (0, 0)])
        self._batches = jax.device_put(np.split(filled, len(filled) // _SEARCHED_AT_ONCE))

    def search(self, picture: Features) -> tuple[Float[np.ndarray, " frame"], Float[np.ndarray, "frame 3 3"]]:
        """How like it each is at the best shift, and that shift."""
        found = jax.device_get([_search(picture, batch) for batch in self._batches])
        likeness, shifts = (np.concatenate(x)[: self._count] for x in zip(*found, strict=True))
        return likeness, shifts


def _pairs(count: int) -> Int[np.ndarray, "pair 2"]:
    """Neighbours, for a quick pan; a chain over the whole video, for a single bump; far pairs, for slow drift."""
    chain = np.linspace(0, count - 1, 17).round().astype(int)
    neighbours = np.c_[chain[:-1], np.minimum(chain[:-1] + 1, count - 1)]
    return np.concatenate([neighbours, np.c_[chain[:-1], chain[1:]], np.c_[chain[:9:2], chain[8::2]]])


def _plainly_still(greys: Float[np.ndarray, "pair 2 rows columns"]) -> Bool[np.ndarray, " pair"]:
    """Whether many outer parts lie exactly where they lay, or too few do not for the camera to have moved."""
    first, second = np.moveaxis(blur(greys, 1.0) - blur(greys, 3.0), 1, 0)
    down, across = gradient(first + second)
    terms = [first * first, second * second, first * second, down * down + across * across]
    terms += [(first - second) * down, (first - second) * across]
    own, other, shared, slope, *pulls = resize(np.stack(terms), (_PARTS, _PARTS))
    # One step of Lucas–Kanade, as if the slopes went equally in all directions.
    is_still = (shared > 0.6 * np.sqrt(own * other)) & (4 * np.hypot(*pulls) < _STILL_SHIFT * slope)
    has_detail = np.minimum(own, other) > np.minimum(_LEAST_DETAIL**2, 0.1 * own.mean(axis=(1, 2), keepdims=True))
    is_outer = np.pad(np.zeros((_PARTS - 2, _PARTS - 2), bool), 1, constant_values=True)
    still, unsure = ((x & has_detail).sum(axis=(1, 2)) for x in (is_still & is_outer, ~is_still))
    return (still >= _MANY_STILL) | (unsure < _LEAST_MOVED)


def camera_moves(pictures: Pictures) -> bool:
    """Whether the whole picture moves between frames more often than a large object moves over a still rest."""
    used, pairs = np.unique(_pairs(len(pictures)), return_inverse=True)
    greys = np.stack([_grey(pictures[index]) for index in used])
    # Most cameras are seen to stand still without the cost of compiling the registration.
    if _plainly_still(greys[pairs]).all():
        return False
    described = [_features(grey) for grey in greys]
    *_, moved, still = relate([(described[a], described[b]) for a, b in pairs])
    camera = (8 * still <= moved) * np.select([moved >= _MANY_MOVED, moved >= _LEAST_MOVED], [1.0, 0.15])
    return bool(camera.sum() >= 1 + np.sum((still >= 2) & (4 * still > moved)))
