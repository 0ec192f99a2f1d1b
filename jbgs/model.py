"""A trained model of any method, and the pure function from it and frames to masks."""

from typing import Any

import jax.numpy as jnp

from jbgs.errors import InputError
from jbgs.method import Frames, Method, Segmentation, Size
from jbgs.settings import override, settings, static
from jbgs.train import Params


@settings(tag="model")
class Model:
    """A recipe and what it has learnt. It is a pytree, so `jit` and `vmap` can take it."""

    recipe: Method
    """The method, with its settings."""
    params: Params
    """What the method has learnt, as nested dicts of arrays."""
    size: Size = static()
    """The height and width of the frames."""
    levels: tuple[str, float, float] = static(default=("uint8", 0.0, 255.0))
    """The type of the training frames, and their values for black and white."""


def apply(model: Model, frames: Frames) -> Segmentation:
    """Segment a batch of frames, each on its own. This is pure, so it works under `jit` and `vmap`."""
    if frames.shape[1:] != (*model.size, 3):
        raise ValueError(f"This model takes frames of shape {('batch', *model.size, 3)}, not {frames.shape}.")
    background, noise, score, mask, look = model.recipe.segment(model.params, frames)
    noise, score, mask = (jnp.broadcast_to(x, frames.shape[:3]) for x in (noise, score, mask))
    looks = jnp.broadcast_to(jnp.asarray(look, jnp.int32), frames.shape[:1])
    return Segmentation(jnp.broadcast_to(background, frames.shape), noise, score, mask.astype(bool), looks)


def adjusted(model: Model, changes: dict[str, Any]) -> Model:
    """The model with changes to its recipe. Those that would need new learning are refused."""
    recipe, allowed = override(model.recipe, changes), model.recipe.adjustable
    for path in changes:
        if not any(f"{path}.".startswith(f"{start}.") for start in allowed):
            raise InputError(f"{path}: applies to learning; in a trained model only {', '.join(allowed)} can change")
    return override(model, {"recipe": recipe})
