"""How alike two pictures of a scene are, in their light and in their structure."""

import numpy as np
from jaxtyping import Float

from jbgs.fast.colour import DARK
from jbgs.ops.host import quantile

Logs = Float[np.ndarray, "*picture 3 rows columns"]
"""The logs of small pictures' colours. They are NaN where a picture does not cover the scene."""
_GAIN_SHARE = 0.1
"""A change of the whole exposure is fitted for each frame, so it counts for this much less than an uneven one."""
_TEXTURE = 0.002


def logs(small: Float[np.ndarray, "*picture 4 height width"]) -> Logs:
    """From coarse pictures whose fourth channel says what they cover."""
    rows, columns = (n // 2 * 2 for n in small.shape[-2:])
    halved = np.mean([small[..., i:rows:2, j:columns:2] for i in (0, 1) for j in (0, 1)], axis=0)
    return np.where(halved[..., 3:, :, :] > 0.95, np.log(halved[..., :3, :, :].clip(0) + 2 * DARK), np.nan)


def distance(a: Logs, b: Float[np.ndarray, "*#picture 3 rows columns"]) -> Float[np.ndarray, "*picture"]:
    """The typical change of light. An object that covers under 40% of the picture has no part in it."""
    # Black bars and burnt-out sky agree under any light.
    is_blind = (np.maximum(a, b).max(axis=-3) < np.log(3 * DARK)) | (np.minimum(a, b).min(axis=-3) > 0)
    change = np.where(is_blind[..., None, :, :], np.nan, a - b)[..., ::2, :]
    change = change.reshape(*change.shape[:-2], -1)
    gain = quantile(change, 0.5)
    uneven = quantile(np.abs(change - gain).mean(axis=-2), 0.6)
    return np.nan_to_num(uneven + _GAIN_SHARE * np.abs(gain).mean(axis=-2))[..., 0]


def kinship(a: Logs, b: Logs) -> tuple[float, float]:
    """Of what has texture in either picture: how far the textures agree, and the share that has the same light too."""
    (down, across), (other_down, other_across) = (np.gradient(x.mean(axis=0)) for x in (a, b))
    energy = down**2 + across**2 + other_down**2 + other_across**2
    agreement, weights = 2 * (down * other_down + across * other_across) / (energy + 1e-6), energy / (energy + _TEXTURE)
    unchanged = (agreement > 0.7) & (np.abs(a - b).max(axis=0) < 0.08)
    total = np.nansum(weights) + 1e-6
    return float(np.nansum(weights * agreement) / total), float(np.nansum(weights * unchanged) / total)
