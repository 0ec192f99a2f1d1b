"""One frame at its three sizes."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Shaped

from jbgs.errors import InputError
from jbgs.fast.scene import Picture, Small, Survey, coarse, working_picture
from jbgs.method import Size
from jbgs.ops.resample import resize


class Sight(NamedTuple):
    frame: Shaped[Array, "height width 3"]
    picture: Picture
    small: Small

    @classmethod
    def of(cls, frame: ArrayLike, config: Survey) -> "Sight":
        frame = jnp.asarray(frame)
        if frame.ndim != 3 or frame.shape[2] != 3:
            raise InputError(f"A frame must have the shape (height, width, 3), not {frame.shape}.")
        if jnp.issubdtype(frame.dtype, jnp.floating):
            # One NaN would stay in the state for ever.
            frame = jnp.nan_to_num(frame.astype(jnp.float32)).clip(0, 1)
        picture = working_picture(frame, config)
        return cls(frame, picture, resize(picture, coarse((picture.shape[1], picture.shape[2]))))

    @property
    def size(self) -> Size:
        return self.frame.shape[0], self.frame.shape[1]

    @property
    def working(self) -> Size:
        return self.picture.shape[1], self.picture.shape[2]

    @property
    def cells(self) -> Size:
        return self.small.shape[1], self.small.shape[2]
