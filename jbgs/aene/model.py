"""The pure functions from the paper's settings to parameters, latent codes, backgrounds and a loss."""

import functools
import itertools
import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, Float, PRNGKeyArray

from jbgs.aene.architecture import architecture
from jbgs.aene.complexity import ComplexityTest
from jbgs.aene.decision import Threshold
from jbgs.aene.layers import initial_kernel
from jbgs.aene.loss import LossSettings, loss_with_parts
from jbgs.aene.network import Autoencoder, Half, NetworkSettings
from jbgs.errors import InputError
from jbgs.method import Frames, Size
from jbgs.ops.fusion import unfused
from jbgs.ops.pixels import to_unit
from jbgs.settings import settings
from jbgs.train import Params, Training, loss_and_values


@settings
class PaperSettings:
    """Every setting of AE-NE."""

    network: NetworkSettings = NetworkSettings()
    """The autoencoder."""
    loss: LossSettings = LossSettings()
    """Equations 1 to 7."""
    training: Training = Training()
    """The optimiser, its rate and the number of steps."""
    complexity: ComplexityTest | None = ComplexityTest()
    """The test of section 3.3. With None, the stated plan is trained for the stated steps."""
    decision: Threshold = Threshold()
    """Equations 8 and 9, and the clean-up."""


def _check_has_network(recipe: Any) -> None:
    if not isinstance(recipe, PaperSettings):
        raise InputError(
            f"This function is for AE-NE's recipes, such as jbgs.PAPER, and {type(recipe).__name__} is not one. "
            "For the backgrounds of any method, use jbgs.apply(jbgs.fit(frames, recipe), frames)."
        )


def _make(half: Half, size: Size) -> nn.Module:
    return (half if isinstance(half, nn.Module) else half(size)).clone(name=None)


def build_network(recipe: PaperSettings, height: int, width: int) -> Autoencoder:
    """The Flax module of a recipe, for frames of this size."""
    _check_has_network(recipe)
    config = recipe.network
    own = (half and functools.partial(_make, half, (height, width)) for half in (config.encoder, config.decoder))
    return Autoencoder(
        architecture(height, width, config.plan, config.latents), config.formulation, config.precision, *own
    )


def init_params(key: PRNGKeyArray, recipe: PaperSettings, height: int, width: int) -> Params:
    """Untrained parameters for frames of this size. Modules of your own are set up by their own initialisers."""
    variables = build_network(recipe, height, width).init(key, jnp.zeros((1, height, width, 3), jnp.float32))
    if others := sorted(variables.keys() - {"params"}):
        raise InputError(f"The network may have only parameters, but it has {others[0]}; try GroupNorm or LayerNorm")
    params = flatten_dict(variables["params"])
    # Our own kernels all come from one draw, since each draw is slow to compile.
    ours = [half for half in ("encoder", "decoder") if getattr(recipe.network, half) is None]
    kernels = {name: x.shape for name, x in params.items() if name[0] in ours and name[-1] == "kernel"}
    if kernels:
        *ends, total = itertools.accumulate(map(math.prod, kernels.values()))
        parts = unfused(lambda x: jnp.split(x, ends), jax.random.uniform(key, (total,), jnp.float32))
        params |= {name: initial_kernel(x.reshape(kernels[name])) for name, x in zip(kernels, parts, strict=True)}
    return unflatten_dict(params)


def encode(recipe: PaperSettings, params: Params, frames: Frames) -> Float[Array, "batch *latent"]:
    """The latent code of each frame."""
    return build_network(recipe, *frames.shape[1:3]).apply({"params": params}, frames, method="encode")  # type: ignore[return-value]


def decode(
    recipe: PaperSettings, params: Params, codes: Float[Array, "batch *latent"], size: Size
) -> Float[Array, "batch height width 4"]:
    """The background and the noise that latent codes stand for, for a model of frames of this height and width."""
    return jnp.asarray(build_network(recipe, *size).apply({"params": params}, codes, method="decode"))


def reconstruct(recipe: PaperSettings, params: Params, inputs: Frames) -> Float[Array, "batch height width 4"]:
    """The network's output for a batch of frames: three channels of background, then the noise l̂/3."""
    return jnp.asarray(build_network(recipe, *inputs.shape[1:3]).apply({"params": params}, inputs))


def objective(recipe: PaperSettings, with_values: bool = False) -> jax.tree_util.Partial:
    """The recipe's loss as a function of parameters and a batch of frames. It is a pytree, so `jit` can take it.

    With `with_values`, the function returns a pair of the loss and a dict of further values to follow.
    """
    _check_has_network(recipe)
    return jax.tree_util.Partial(_loss_and_values if with_values else _loss, recipe)


def _loss_and_values(recipe: PaperSettings, params: Params, frames: Frames) -> tuple[Array, dict[str, Array]]:
    function = recipe.loss.function or loss_with_parts
    return loss_and_values(function(reconstruct(recipe, params, frames), to_unit(frames), recipe.loss))


def _loss(recipe: PaperSettings, params: Params, frames: Frames) -> Float[Array, ""]:
    return _loss_and_values(recipe, params, frames)[0]
