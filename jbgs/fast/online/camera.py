"""Following a camera that shakes, pans or zooms. While it stands still, this costs one test of small pictures."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jbgs.fast import registration
from jbgs.fast.colour import opponent
from jbgs.fast.scene import Picture, Small
from jbgs.ops.resample import Homography, gradient, transform

_SHIFTED = 0.35
"""The share of edges that must be out of place for motion to be looked for."""
_PAUSE = 0.3
"""The seconds for which it is then not looked for again, if there was none."""
_LEAST_VOTES = 10
_LEAST_MOTION, _FAR = 0.5, 8.0
"""In pixels: the motion that counts as such, and the drift after which the plate is moved to the camera."""
_DRIFT_SECONDS, _SETTLING_SECONDS = 0.4, 2.0


class Camera(NamedTuple):
    homography: Homography
    """From the last frame's coordinates to the plate's."""
    drift: Homography
    """Its recent mean."""
    unrest: Float[Array, ""]
    """The seconds for which the camera still counts as moving. Below 0, it is the pause before the next search."""

    @property
    def moves(self) -> Bool[Array, ""]:
        return self.unrest > 0


def at_rest() -> Camera:
    """A camera that shows just what the plate does."""
    return Camera(jnp.eye(3, dtype=jnp.float32), jnp.eye(3, dtype=jnp.float32), jnp.float32(0))


def rested(camera: Camera, seconds: Float[Array, ""]) -> Camera:
    """After this time has passed."""
    return camera._replace(unrest=jnp.where(camera.moves, camera.unrest, jnp.minimum(camera.unrest + seconds, 0)))


def may_have_moved(camera: Camera, small: Small, plate: Small) -> Bool[Array, ""]:
    """Whether a search is due. `plate` has the picture's exposure."""
    luma, expected = opponent(small)[0], opponent(plate)[0]
    down, across = gradient(expected)
    energy = down**2 + across**2
    edges, is_off = energy / (energy + 0.02**2), (luma - expected) ** 2 > 0.15**2 * energy + 0.005**2
    return camera.moves | ((camera.unrest == 0) & ((edges * is_off).sum() > _SHIFTED * edges.sum() + 1))


def _apart(a: Homography, b: Homography, side: int) -> Float[Array, ""]:
    """By how many pixels two homographies differ, near the corners of a picture with this longer side."""
    corners = 0.7 * jnp.array([[-1, -1, 1, 1], [-1, 1, -1, 1]], jnp.float32)
    return jnp.abs(jnp.stack(transform(a, *corners)) - jnp.stack(transform(b, *corners))).max() * side / 2


def follow(camera: Camera, picture: Picture, plate: Picture, seconds: Float[Array, ""]) -> tuple[Camera, Array]:
    """Where the camera now points, and whether the plate should be moved to its drift."""
    size = picture.shape[1], picture.shape[2]
    frame, view = registration.features(picture, size), registration.features(plate, size)
    found = registration.find(frame, view)
    moved, still = registration.camera_votes(frame, view, found)
    starts = (moved >= _LEAST_VOTES) & (8 * still <= moved)
    # A large object can drag the homography along.
    fits = registration.fit(frame, view, found) > jnp.maximum(registration.fit(frame, view, camera.homography), 0.15)
    homography = jnp.where(jnp.where(camera.moves, fits, starts), found, camera.homography)
    drift = camera.drift + (homography - camera.drift) * seconds / (seconds + _DRIFT_SECONDS)
    is_restless = jnp.where(camera.moves, _apart(homography, drift, max(size)) > _LEAST_MOTION, starts)
    unrest = jnp.where(is_restless, _SETTLING_SECONDS, camera.unrest - seconds)
    is_off = _apart(drift, at_rest().drift, max(size)) > jnp.where(unrest > 0, _FAR, _LEAST_MOTION / 2)
    return Camera(homography, drift, jnp.where(unrest > 0, unrest, -_PAUSE)), is_off


def anchored(camera: Camera) -> Camera:
    """Once the plate has been moved to the camera's drift."""
    homography = jnp.matmul(jnp.linalg.inv(camera.drift), camera.homography, precision="highest")
    return Camera(homography / homography[2, 2], at_rest().drift, camera.unrest)


def settled(camera: Camera) -> Camera:
    """Without what is left of its homography, once it has come to rest."""
    return jax.tree.map(lambda a, b: jnp.where(camera.moves, a, b), camera, at_rest()._replace(unrest=camera.unrest))
