"""Finding the homography between two views, in spite of moving objects and changing light."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jbgs.ops.resample import Homography, blur, coordinates, gradient, resize, sample, transform

_SIDE = 160
"""Views are compared at about this many pixels on their longer side."""
_SCALES = 5.0, 2.5, 1.2, 0.6
_PERSPECTIVE_DAMPING = 1000.0, 100.0, 4.0, 2.0
"""At each scale. On coarse ones, perspective would fit moving objects, or stand in for a zoom."""
_POINT_STRIDE = 2
_THUMBNAIL_STRIDE = 4
_CENTRE = 0.2
"""The weight of a picture's centre, where a camera keeps what it follows, against that of its border."""


class Features(NamedTuple):
    """A view's detail with its contrast evened out."""

    levels: Float[Array, "level height width"]
    """From coarse to fine."""
    thumbnail: Float[Array, "rows columns"]


def _even_detail(grey: Array, sigma: float) -> Array:
    height, width = grey.shape
    coarse = max(round(height / sigma / 2), 2), max(round(width / sigma / 2), 2)
    detail = blur(grey, sigma) - blur(grey, 3 * sigma)
    return detail * jax.lax.rsqrt(resize(blur(detail**2, 4 * sigma, coarse), (height, width)) + 0.01**2)


def _zoom(frame_size: tuple[int, ...]) -> float:
    return min(_SIDE / max(frame_size), 1)


def _outwards(size: tuple[int, ...]) -> Float[np.ndarray, "rows columns"]:
    """Weights that rise towards the border, since what surrounds the rest is the background."""
    down, across = (np.linspace(-1, 1, n, dtype=np.float32) ** 2 for n in size)
    return _CENTRE + (1 - _CENTRE) * np.maximum(down[:, None], across)


def features(image: Float[Array, "3 height width"], frame_size: tuple[int, int]) -> Features:
    """Of a frame, or of a plate that extends equally beyond a frame's sides."""
    zoom = _zoom(frame_size)
    height, width = (max(round(n * zoom), 4) for n in image.shape[1:])
    grey = resize((image[0] + image[1] + image[2]) / 3, (height, width))
    fineness = max(max(frame_size) * zoom / _SIDE, 0.5)
    levels = jnp.stack([_even_detail(grey, max(sigma * fineness, 0.6)) for sigma in _SCALES])
    rows, columns = (max(round(n * zoom), 4) for n in frame_size)
    top, left = (height - rows) // 2, (width - columns) // 2
    thumbnail = levels[1, top : top + rows, left : left + columns][1::_THUMBNAIL_STRIDE, 1::_THUMBNAIL_STRIDE]
    thumbnail *= _outwards(thumbnail.shape)
    return Features(levels, thumbnail * jax.lax.rsqrt(jnp.sum(thumbnail**2) + 1e-6))


def search(
    frame: Features, thumbnails: Float[Array, "view rows columns"]
) -> tuple[Float[Array, " view"], Float[Array, "view 3 3"]]:
    """For each view: its correlation with the frame at the best shift, and that shift."""
    shape = tuple(8 * -(-n // 5) for n in frame.thumbnail.shape)
    spectrum = jnp.fft.rfft2(thumbnails, shape) * jnp.conj(jnp.fft.rfft2(frame.thumbnail, shape))[None]
    correlation = jnp.fft.irfft2(spectrum, shape).reshape(len(thumbnails), -1)
    peak = jnp.divmod(correlation.argmax(axis=1), shape[1])
    unit = max(frame.levels.shape[1:]) / 2 / _THUMBNAIL_STRIDE
    shift = jnp.stack([((p + n // 2) % n - n // 2) / unit for p, n in zip(peak, shape, strict=True)], axis=1)
    return correlation.max(axis=1), jnp.tile(jnp.eye(3), (len(thumbnails), 1, 1)).at[:, :2, 2].set(shift)


def _points(frame: Features) -> tuple[Array, Array, float]:
    size = frame.levels.shape[1], frame.levels.shape[2]
    rows, columns = (_thin(x) for x in coordinates(size, max(size) / 2))
    return rows, columns, max(size) / 2


def _thin(image: Array) -> Array:
    return image[..., ::_POINT_STRIDE, ::_POINT_STRIDE]


def align(frame: Features, view: Features, guess: Homography, iterations: int = 5) -> Homography:
    """From the frame's coordinates to the view's, by robust inverse-compositional Gauss–Newton."""
    rows, columns, unit = _points(frame)

    def level(homography: Homography, images: tuple[Array, ...]) -> tuple[Homography, None]:
        template, target, stiffness = images
        damping = jnp.full(8, 0.1).at[6:].set(stiffness)
        down, across = (_thin(g) * unit for g in gradient(template))
        radial = -(down * rows + across * columns)
        terms = [g * x for g in (down, across) for x in (rows, columns, 1)] + [
            radial * rows,
            radial * columns,
        ]
        jacobian = jnp.stack(terms).reshape(8, -1)

        def iterate(_: int, homography: Homography) -> Homography:
            values, inside = sample(target[None], *transform(homography, rows, columns), unit)
            residual = values[0] - _thin(template)
            weight = (inside * _outwards(inside.shape) / (1 + blur(residual**2, 1.5) / 0.25) ** 2).reshape(1, -1)
            normal = jnp.matmul(jacobian * weight, jacobian.T, precision="highest")
            normal += jnp.diag(damping * (1e-3 * jnp.trace(normal) + 1e-3))
            step = jnp.linalg.solve(normal, (jacobian * weight * residual.reshape(1, -1)).sum(axis=1))
            update = jnp.matmul(
                homography,
                jnp.linalg.inv(jnp.eye(3) + jnp.append(step, 0).reshape(3, 3)),
                precision="highest",
            )
            return update / update[2, 2]

        return jax.lax.fori_loop(0, iterations, iterate, homography), None

    found = jax.lax.scan(level, guess, (frame.levels, view.levels, jnp.array(_PERSPECTIVE_DAMPING)))[0]
    return jnp.where(jnp.abs(found - guess).max() < 1, found, guess)


def matches(
    frame: Features, view: Features, homography: Homography
) -> tuple[Float[Array, "rows columns"], Bool[Array, "rows columns"]]:
    """The local correlation of fine detail, near 0 where there is no detail, and where the views overlap."""
    rows, columns, unit = _points(frame)
    values, inside = sample(view.levels[-1:], *transform(homography, rows, columns), unit)
    a, b = _thin(frame.levels[-1]) * inside, values[0] * inside
    shared, total = blur(jnp.stack([2 * a * b, a * a + b * b]), 2.0)
    return shared / (total + 0.1), inside


def fit(frame: Features, view: Features, homography: Homography) -> Float[Array, ""]:
    """The share of the frame's detail, where the views overlap, that the homography matches."""
    correlation, inside = matches(frame, view, homography)
    detail = inside & (matches(frame, frame, jnp.eye(3))[0] > 0.6)
    weights = _outwards(detail.shape) ** 2
    return jnp.sum(weights * detail * (correlation > 0.5)) / jnp.sum(weights * (detail + 0.02))


def distance(homography: Homography) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """How far the centre moves, in longer half sides, and the size of the log of the zoom."""
    return jnp.abs(homography[:2, 2]).max(), jnp.abs(jnp.log(jnp.abs(jnp.linalg.det(homography[:2, :2])))) / 2


def find(frame: Features, other: Features) -> Homography:
    """From one frame's coordinates to another's, without a guess."""
    return align(frame, other, search(frame, other.thumbnail[None])[1][0])


def camera_votes(frame: Features, other: Features, homography: Homography | None = None) -> tuple[Array, Array]:
    """Of 36 parts of the picture: how many moved together between two frames, and how many outer ones stood still."""
    homography = find(frame, other) if homography is None else homography
    (moved, inside), (still, _) = matches(frame, other, homography), matches(frame, other, jnp.eye(3))
    wins = jnp.stack([(a > 0.6) & (a > b + 0.12) & inside for a, b in ((moved, still), (still, moved))])
    moved, still = resize(wins.astype(jnp.float32), (6, 6))
    is_outer = _outwards((6, 6)) > 0.9
    return jnp.sum((moved > 0.15) & (moved > 2 * still)), jnp.sum((still > 0.1) & (still > moved) & is_outer)
