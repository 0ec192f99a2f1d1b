"""The steps of surveying a scene. `jbgs.fast.learning` decides which to take."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt8

from jbgs.fast import registration
from jbgs.fast.plate import Prior, still_background
from jbgs.fast.registration import Features
from jbgs.fast.scene import Size, Survey, coarse, warp
from jbgs.ops.pixels import to_bytes, to_unit
from jbgs.ops.resample import Homography

Pictures = UInt8[Array, "frame 3 height width"]
MARGIN = 0.2
"""How far the plate of a moving camera extends beyond each side of its view, as a share of the longer side."""


def _size(pictures: Pictures) -> Size:
    return pictures.shape[2], pictures.shape[3]


def _pick(features: Features, index: Array) -> Features:
    return jax.tree.map(lambda x: x[index], features)


def frame_features(pictures: Pictures) -> Features:
    return jax.lax.map(lambda picture: registration.features(to_unit(picture), _size(pictures)), pictures)


def camera_moves(features: Features, pairs: Int[Array, "pair 2"]) -> Bool[Array, ""]:
    """Whether the whole picture moves between frames more often than a large object moves over a still rest."""
    moved, still = jax.lax.map(lambda p: registration.camera_votes(_pick(features, p[0]), _pick(features, p[1])), pairs)
    camera = (8 * still <= moved) * jnp.select([moved >= 18, moved >= 8], [1.0, 0.15])
    return camera.sum() >= 1 + jnp.sum((still >= 2) & (4 * still > moved))


def likeness(features: Features, index: Int[Array, ""]) -> Float[Array, " frame"]:
    """Each frame's correlation with one of them."""
    return registration.search(_pick(features, index), features.thumbnail)[0]


def relate(features: Features, view: Int[Array, ""], other: Int[Array, ""]) -> tuple[Homography, Array, Array, Array]:
    """The homography from one frame to another, its fit, its shift and its zoom."""
    a, b = _pick(features, view), _pick(features, other)
    homography = registration.align(a, b, registration.search(a, b.thumbnail[None])[1][0], iterations=10)
    return homography, registration.fit(a, b, homography), *registration.distance(homography)


def still_plate(pictures: Pictures, config: Survey) -> Prior:
    shown = jnp.concatenate([pictures, jnp.full_like(pictures[:, :1], 255)], axis=1)
    return still_background(shown, coarse(_size(pictures)), config.voting)


def view_plate(
    pictures: Pictures, homographies: Float[Array, "frame 3 3"], used: Bool[Array, " frame"], config: Survey
) -> tuple[Prior, Features]:
    """The plate of one view of a moving camera, from frames that `homographies` relate to it."""
    size = _size(pictures)
    margin = 2 * round(MARGIN * max(size) / 2)
    canvas = size[0] + 2 * margin, size[1] + 2 * margin

    def aligned(item: tuple[Array, Array, Array]) -> Array:
        colours, inside = warp(to_unit(item[0][:, 2:-2, 2:-2]), item[1], canvas, size)
        return to_bytes(jnp.concatenate([colours, (inside & item[2])[None].astype(jnp.float32)]))

    rows, columns = (round(n * c / s) for n, c, s in zip(canvas, coarse(size), size, strict=True))
    plate = still_background(jax.lax.map(aligned, (pictures, homographies, used)), (rows, columns), config.voting)
    return plate, registration.features(plate[:3], size)
