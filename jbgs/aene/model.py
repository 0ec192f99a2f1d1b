"""A trained model, and the pure functions from a recipe to parameters, a loss and masks."""

import itertools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, Bool, Float, PRNGKeyArray, Shaped

from jbgs.aene import decision
from jbgs.aene.architecture import architecture
from jbgs.aene.decision import Threshold
from jbgs.aene.fast import evidence, scene
from jbgs.aene.fast.corrector import Corrector
from jbgs.aene.fast.scene import Scene
from jbgs.aene.layers import initial_kernel
from jbgs.aene.loss import loss
from jbgs.aene.network import Autoencoder
from jbgs.aene.recipes import Recipe
from jbgs.aene.train import Params
from jbgs.ops.fusion import unfused
from jbgs.ops.pixels import to_unit
from jbgs.ops.resample import resize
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
    scene: Scene | None = None
    """What the recipe's survey found, if it has one."""


class Segmentation(NamedTuple):
    background: Float[Array, "batch height width 3"]
    noise: Float[Array, "batch height width"]
    """The expected error of a colour, from 0 to 1."""
    score: Float[Array, "batch height width"]
    """The error over its threshold: above 1 speaks for foreground."""
    mask: Bool[Array, "batch height width"]


def build_network(recipe: Recipe, height: int, width: int) -> Autoencoder:
    """The Flax module of a recipe, for inputs of this size."""
    config, module = recipe.network, Corrector if recipe.survey else Autoencoder
    return module(architecture(height, width, config.plan), config.formulation, config.precision)


def init_params(key: PRNGKeyArray, recipe: Recipe, height: int, width: int) -> Params:
    """Parameters for frames of this size. All kernels come from one draw, since each draw is slow to compile."""
    shape = (*scene.network_size((height, width), recipe.survey), 6) if recipe.survey else (height, width, 3)
    params = flatten_dict(build_network(recipe, *shape[:2]).init(key, jnp.zeros((1, *shape)))["params"])
    kernels = {name: x.shape for name, x in params.items() if name[-1] == "kernel"}
    uniform = jax.random.uniform(key, (sum(map(math.prod, kernels.values())),))
    parts = unfused(lambda x: jnp.split(x, list(itertools.accumulate(map(math.prod, kernels.values())))[:-1]), uniform)
    drawn = {name: initial_kernel(x.reshape(kernels[name])) for name, x in zip(kernels, parts, strict=True)}
    return unflatten_dict(params | drawn)


def reconstruct(recipe: Recipe, params: Params, inputs: Array) -> Float[Array, "batch height width 4"]:
    """The network's output: the background, then the noise. For `paper`, the inputs are frames."""
    network = build_network(recipe, *inputs.shape[1:3])
    return jnp.asarray(network.apply({"params": params}, to_unit(inputs)))


def objective(recipe: Recipe) -> jax.tree_util.Partial:
    """The recipe's loss as a function of parameters and a batch. It is a pytree, so `jit` can take it.

    A batch of `paper` is frames. One of `fast` comes from `jbgs.aene.fast.survey.training_input`.
    """
    return jax.tree_util.Partial(_objective, recipe)


def _objective(recipe: Recipe, params: Params, batch: Array) -> Float[Array, ""]:
    inputs, target = (batch[..., :6], batch[..., 6:]) if recipe.survey else (batch, to_unit(batch))
    return loss(reconstruct(recipe, params, inputs), target, recipe.loss)


def _threshold(frames: Frames, output: Array, config: Threshold) -> Segmentation:
    score = decision.score(to_unit(frames), output, config)
    return Segmentation(output[..., :3], output[..., 3], score, decision.clean_up(score > 1, config))


def _enlarged(background: Array, picture: Array, frame: Array, cleaned: Array) -> Float[Array, "height width 3"]:
    """The background at the frame's size. Where it is clearly in view, the frame supplies the finer detail."""
    size, in_view = (frame.shape[0], frame.shape[1]), (cleaned <= -0.5).astype(jnp.float32)
    smooth = jnp.moveaxis(resize(background - in_view[None] * picture, size), 0, -1)
    return jnp.clip(smooth + resize(in_view, size)[..., None] * to_unit(frame), 0, 1)


def _apply_surveyed(model: Model, frame: Shaped[Array, "height width 3"]) -> Segmentation:
    recipe = model.recipe
    assert recipe.survey and model.scene and isinstance(recipe.decision, evidence.Evidence)
    picture = scene.working_picture(frame, recipe.survey)
    size = picture.shape[1], picture.shape[2]
    prior, pair = scene.expected(model.scene, picture, recipe.survey)
    output = reconstruct(recipe, model.params, pair[None])[0]
    background = jnp.clip(prior[:3] + resize(jnp.moveaxis(output[..., :3] - pair[..., 3:], -1, 0), size), 0, 1)
    score, cleaned = evidence.decide(picture, jnp.concatenate([background, prior[3:]]), output[..., 3], recipe.decision)
    mask = resize(cleaned, model.size) > 0
    noise = resize(jnp.minimum(jnp.hypot(prior[3], resize(output[..., 3], size)), 1), model.size)
    background = (
        jnp.moveaxis(background, 0, -1) if size == model.size else _enlarged(background, picture, frame, cleaned)
    )
    return Segmentation(background, noise, resize(jnp.exp(score), model.size), mask)


def apply(model: Model, frames: Frames) -> Segmentation:
    """Segment frames, each on its own."""
    if frames.shape[1:] != (*model.size, 3):
        raise ValueError(f"This model takes frames of shape {('batch', *model.size, 3)}, not {frames.shape}.")
    if isinstance(model.recipe.decision, Threshold):
        return _threshold(frames, reconstruct(model.recipe, model.params, frames), model.recipe.decision)
    return jax.vmap(lambda frame: _apply_surveyed(model, frame))(frames)
