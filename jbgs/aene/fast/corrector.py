"""The thin autoencoder of `fast`. It starts from the surveyed background and learns how light changes it."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jbgs.aene.fast.colour import DARK
from jbgs.aene.network import Autoencoder, compute_dtype
from jbgs.ops.resample import blur, gradient

Pairs = Float[Array, "batch rows columns 6"]
"""A frame's three channels, then those of its expected background."""


class Corrector(Autoencoder):
    """Has the paper's output: the background, and a third of the expected error."""

    @nn.compact
    def __call__(self, pairs: Pairs) -> Float[Array, "batch rows columns 4"]:
        frames, expected = pairs[..., :3], pairs[..., 3:]
        # Bounded, so that objects do not drown faint changes of light.
        latent = self.encoder(jnp.tanh((frames - expected) * 10).astype(compute_dtype(self.precision)))
        change = self.decoder(latent).astype(jnp.float32) * self.param("gain", nn.initializers.zeros, (1, 1, 1, 4))
        change += self.param("image", nn.initializers.zeros, (1, *change.shape[1:]))
        background = (expected + DARK) * jnp.exp(change[..., :3]) - DARK
        return jnp.concatenate([background, jax.nn.sigmoid(8 * change[..., 3:] - 5)], axis=-1)


def target(pairs: Pairs) -> Float[Array, "batch rows columns 3"]:
    """What to reconstruct: the frame where it is the expectation under other light, and else the expectation.

    Bootstrap weights only slow the learning of someone who stands still. This target opposes it.
    """
    frames, expected = pairs[..., :3], pairs[..., 3:]
    down, across = gradient(jnp.moveaxis(jnp.log((frames + DARK) / (expected + DARK)), -1, 1))
    roughness = (down**2 + across**2).mean(axis=1) / 0.08**2
    smooth = jnp.exp(-8 * blur(roughness / (1 + roughness), 1.2) ** 2)
    return expected + smooth[..., None] * (frames - expected)
