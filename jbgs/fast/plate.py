"""What is known of a background at each pixel."""

from jaxtyping import Array, Float

from jbgs.fast.colour import opponent
from jbgs.ops.fusion import joined

Prior = Float[Array, "6 height width"]
"""A background's colours, then the deviations of its luma, its chroma and its blurred luma."""
UNKNOWN = 1.0
"""The deviation where no frame has shown the scene."""


def squared(difference: Float[Array, "3 height width"]) -> Float[Array, "2 height width"]:
    """The squares of a difference's luma and chroma."""
    luma, u, v = opponent(difference)
    return joined((luma**2)[None], (u**2 + v**2)[None])
