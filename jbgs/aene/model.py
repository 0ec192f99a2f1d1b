"""A trained model, and the pure functions from a recipe to parameters, a loss and masks."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray, Shaped

from jbgs.aene import decision
from jbgs.aene.architecture import architecture
from jbgs.aene.loss import loss
from jbgs.aene.network import Autoencoder
from jbgs.aene.recipes import Recipe
from jbgs.aene.train import Params
from jbgs.ops.pixels import to_unit
from jbgs.ops.settings import settings, static

Frames = Shaped[Array, "batch height width 3"]


@settings
class Model:
    recipe: Recipe
    params: Params
    size: tuple[int, int] = static()
    """Height and width of the frames."""
    levels: tuple[str, float, float] = static(default=("uint8", 0.0, 255.0))
    """The type of the training frames, and their values for black and white."""


class Segmentation(NamedTuple):
    background: Float[Array, "batch height width 3"]
    noise: Float[Array, "batch height width"]
    """The expected error of a colour, from 0 to 1."""
    score: Float[Array, "batch height width"]
    """The error over its threshold: above 1 speaks for foreground."""
    mask: Bool[Array, "batch height width"]


def build_network(recipe: Recipe, height: int, width: int) -> Autoencoder:
    """The Flax module of a recipe."""
    config = recipe.network
    return Autoencoder(architecture(height, width, config.plan), config.formulation, config.precision)


def init_params(key: PRNGKeyArray, recipe: Recipe, height: int, width: int) -> Params:
    return build_network(recipe, height, width).init(key, jnp.zeros((1, height, width, 3)))["params"]


def reconstruct(recipe: Recipe, params: Params, frames: Frames) -> Float[Array, "batch height width 4"]:
    """The network's output: the background, then the noise."""
    network = build_network(recipe, *frames.shape[1:3])
    return jnp.asarray(network.apply({"params": params}, to_unit(frames)))


def objective(recipe: Recipe) -> jax.tree_util.Partial:
    """The recipe's loss as a function of parameters and a batch. It is a pytree, and can be an argument of `jit`."""
    return jax.tree_util.Partial(_objective, recipe)


def _objective(recipe: Recipe, params: Params, frames: Frames) -> Float[Array, ""]:
    return loss(reconstruct(recipe, params, frames), to_unit(frames), recipe.loss)


def apply(model: Model, frames: Frames) -> Segmentation:
    """Segment frames, each on its own."""
    if frames.shape[1:] != (*model.size, 3):
        raise ValueError(f"This model takes frames of shape {('batch', *model.size, 3)}, not {frames.shape}.")
    output = reconstruct(model.recipe, model.params, frames)
    score = decision.score(to_unit(frames), output, model.recipe.decision)
    return Segmentation(
        output[..., :3], output[..., 3], score, decision.clean_up(score > 1, model.recipe.decision)
    )
