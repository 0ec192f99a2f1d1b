"""How a small U-Net starts from the weights of a larger one, and how far it is from giving the same answers."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from jbgs.ops.unet import UNet
from jbgs.train import Params

_TEMPERATURE = 2.0
"""The clean-up reads how sure a logit is, and so sure ones must agree too."""
_LOGIT_WEIGHT, _FEATURE_WEIGHT = 20.0, 0.3


class Answer(NamedTuple):
    logits: Float[Array, "batch rows columns output"]
    features: list[Array]
    """What each lower level hands up, but for the last, where the networks' widths differ."""


def answer(network: UNet, params: Params, cues: Float[Array, "batch rows columns cue"]) -> Answer:
    logits, recorded = network.apply({"params": params}, cues, capture_intermediates=True)
    names = (f"Dense_{i}" for i in range(1, len(network.levels)))
    return Answer(logits, [recorded["intermediates"][name]["__call__"][0] for name in names])


def differences(pupil: Answer, teacher: Answer) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """Losses for the logits and for the features. Both are 0 where the answers are the same."""
    own, wanted = pupil.logits / _TEMPERATURE, teacher.logits / _TEMPERATURE
    chances = jax.nn.sigmoid(wanted)
    divergence = optax.sigmoid_binary_cross_entropy(own, chances) - optax.sigmoid_binary_cross_entropy(wanted, chances)
    pairs = zip(pupil.features, teacher.features, strict=True)
    unexplained = jnp.stack([jnp.mean((x - y) ** 2) / jnp.mean(y**2) for x, y in pairs])
    return _LOGIT_WEIGHT * divergence.mean(), _FEATURE_WEIGHT * unexplained.mean()


def _separated(layer: Params) -> Params:
    """The separable layer nearest to a convolution: the strongest filter of each input channel."""
    filters, strengths, mixes = jnp.linalg.svd(
        jnp.moveaxis(layer["kernel"].reshape(9, *layer["kernel"].shape[2:]), 1, 0)
    )
    mix = {"kernel": strengths[:, :1] * mixes[:, 0], "bias": layer["bias"]}
    return {"taps": filters[:, :, 0].T.reshape(3, 3, -1, 1), "mix": mix}


def inherited(params: Params, teacher: Params) -> Params:
    """The teacher's weights in the shapes of `params`. Of its top level's channels, the most used ones stay."""
    layers = {name: _separated(teacher[name]) if "taps" in x else teacher[name] for name, x in params.items()}
    up, last = sorted(name for name in layers if name.startswith("Dense"))[-2:]
    first, down, output = layers["Dense_0"], layers["Conv_0"]["kernel"], layers[last]["kernel"]
    use = jnp.linalg.norm(output, axis=1) / jnp.linalg.norm(output) + jnp.sqrt(
        (down**2).sum((0, 1, 3)) / (down**2).sum()
    )
    kept = jnp.argsort(-use)[: len(params[last]["kernel"])]
    in_each_pixel = (len(output) * jnp.arange(4)[:, None] + kept[None]).ravel()
    return layers | {
        "Dense_0": jax.tree.map(lambda x: x[..., kept], first),
        "Conv_0": layers["Conv_0"] | {"kernel": down[:, :, kept]},
        up: jax.tree.map(lambda x: x[..., in_each_pixel], layers[up]),
        last: layers[last] | {"kernel": output[kept]},
    }
