"""Blurring a plate as a moving camera has blurred one frame."""

import functools

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jbgs.fast.colour import opponent
from jbgs.fast.scene import Picture
from jbgs.ops.fusion import unfused

_DIRECTIONS = (0, 1), (1, 1), (1, 0), (1, -1)
_REACHES = 2, 5
_STRIDE = 3
"""The fit looks at every so many pixels."""


def _offsets() -> list[list[tuple[int, int]]]:
    """For each term, the pixels that it averages: a shift by one, or a streak."""
    streaks = [[(i * y, i * x) for i in range(-reach, reach + 1)] for y, x in _DIRECTIONS for reach in _REACHES]
    return [[(0, 1)], [(0, -1)], [(1, 0)], [(-1, 0)], *streaks]


def smear_like(picture: Picture, plate: Picture, known: Bool[Array, "height width"]) -> Picture:
    """`plate` under the mixture of shifts and streaks that best explains `picture`, by robust least squares."""
    _, height, width = plate.shape
    margin = max(_REACHES)
    padded = unfused(lambda x: jnp.pad(x, ((0, 0), (margin, margin), (margin, margin)), "edge"), plate)

    def terms(image: Array, stride: int) -> list[Array]:
        def moved(y: int, x: int) -> Array:
            return image[..., margin + y : margin + y + height : stride, margin + x : margin + x + width : stride]

        means = (functools.reduce(jnp.add, (moved(*xy) for xy in pixels)) / len(pixels) for pixels in _offsets())
        return [mean - moved(0, 0) for mean in means]

    basis = unfused(lambda x: jnp.stack(terms(x, _STRIDE)).reshape(len(_offsets()), -1), opponent(padded)[0])
    change, seen = (x[::_STRIDE, ::_STRIDE].ravel() for x in (opponent(picture - plate)[0], known))
    shares: Float[Array, " term"] = jnp.zeros(len(basis), jnp.float32)
    for tolerance in (0.1, 0.04, 0.02):
        weighted = basis * (seen / (1 + ((change - shares @ basis) / tolerance) ** 2) ** 2)[None]
        normal = jnp.matmul(weighted, basis.T, precision="highest")
        shares = jnp.linalg.solve(
            normal + (1e-3 * jnp.trace(normal) + 1e-4) * jnp.eye(len(basis), dtype=jnp.float32), weighted @ change
        )
    blurred = unfused(
        lambda x, shares: sum(share * term for share, term in zip(shares, terms(x, 1), strict=True)), padded, shares
    )
    return jnp.clip(plate + blurred, 0, 1)
