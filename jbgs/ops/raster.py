"""Reading an image between its pixels, where it lies in memory."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Shaped

from jbgs.ops.fusion import unfused
from jbgs.ops.gather import take_unchecked
from jbgs.ops.pixels import to_unit

Unit = tuple[float, float]
"""The pixels in one unit of coordinates, down and across. Coordinates are measured from the image's centre."""


class Raster(NamedTuple):
    """One image among many, which is not copied to be read."""

    values: Shaped[Array, " value"]
    starts: Int[Array, " channel"]
    size: tuple[int, int]
    step: int
    """From one pixel of a row to the next."""
    unit: Unit

    @classmethod
    def of_planes(cls, images: Shaped[ArrayLike, "..."], unit: Unit, index: ArrayLike = 0) -> "Raster":
        """From ([image,] channel, height, width)."""
        channels, height, width = jnp.shape(images)[-3:]
        starts = (index * channels + jnp.arange(channels, dtype=jnp.int32)) * (height * width)
        return cls(jnp.ravel(images), starts, (height, width), 1, unit)

    @classmethod
    def of_pixels(cls, images: Shaped[ArrayLike, "..."], unit: Unit, index: ArrayLike = 0) -> "Raster":
        """From ([image,] height, width, channel)."""
        height, width, channels = jnp.shape(images)[-3:]
        starts = index * (height * width * channels) + jnp.arange(channels, dtype=jnp.int32)
        return cls(jnp.ravel(images), starts, (height, width), channels, unit)

    def channel(self, index: int) -> "Raster":
        return self._replace(starts=self.starts[index : index + 1])

    def at(
        self, rows: Float[Array, "*points"], columns: Float[Array, "*points"]
    ) -> tuple[Float[Array, "channel *points"], Bool[Array, "*points"]]:
        """Bilinear values, from 0 to 1 if they were bytes, and which of the points lie inside the image."""
        (height, width), step = self.size, self.step
        y, x = rows * self.unit[0] + (height - 1) / 2, columns * self.unit[1] + (width - 1) / 2
        inside = (y > -0.5) & (y < height - 0.5) & (x > -0.5) & (x < width - 0.5)
        y, x = jnp.clip(jnp.nan_to_num(y), 0, height - 1), jnp.clip(jnp.nan_to_num(x), 0, width - 1)
        top, left = jnp.minimum(jnp.floor(y), height - 2), jnp.minimum(jnp.floor(x), width - 2)

        def interpolate(values: Array, starts: Array, corner: Array, down: Array, right: Array) -> Array:
            index = corner[None] + starts[:, None]
            a, b, c, d = (to_unit(take_unchecked(values, index + step * i)) for i in (0, 1, width, width + 1))
            upper, lower = a + right[None] * (b - a), c + right[None] * (d - c)
            return upper + down[None] * (lower - upper)

        corner = (jnp.int32(top) * width + jnp.int32(left)) * step
        found = unfused(interpolate, self.values, self.starts, corner.ravel(), (y - top).ravel(), (x - left).ravel())
        return found.reshape(-1, *rows.shape), inside
