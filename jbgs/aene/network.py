"""The autoencoder of section 6.1: a frame in, its background and its noise out."""

from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jbgs.aene.architecture import Architecture, Plan
from jbgs.aene.layers import NormCelu, PositionalConv
from jbgs.ops.conv import Formulation
from jbgs.ops.settings import settings, static

Precision = Literal["auto", "float32", "bfloat16"]


@settings
class NetworkSettings:
    plan: Plan = static(default="simple")
    """The channel plan: a row of Table 7, Tables 8 and 9, or the thin one of `fast`."""
    formulation: Formulation = static(default="auto")
    """How convolutions are computed. The parameters are the same for all."""
    precision: Precision = static(default="auto")
    """Of activations: by default float32 on a CPU and bfloat16 on an accelerator."""


def compute_dtype(precision: Precision) -> jnp.dtype:
    """The type of activations. Parameters, statistics and the loss are always float32."""
    if precision == "auto":
        precision = "float32" if jax.default_backend() == "cpu" else "bfloat16"
    return jnp.dtype(precision)


class Encoder(nn.Module):
    """Frames to latent variables."""

    architecture: Architecture
    formulation: Formulation = "auto"

    @nn.compact
    def __call__(self, x: Float[Array, "batch height width channel"]) -> Float[Array, "batch latent"]:
        for i, (grid, channels) in enumerate(zip(self.architecture.grids, self.architecture.encoder, strict=True)):
            x = PositionalConv(channels, grid, False, self.formulation, name=f"conv{i}")(x)
            x = NormCelu(name=f"norm{i}")(x)
        return x[:, 0, 0]


class Decoder(nn.Module):
    """Latent variables to an image, before the sigmoid."""

    architecture: Architecture
    formulation: Formulation = "auto"

    @nn.compact
    def __call__(self, latent: Float[Array, "batch latent"]) -> Float[Array, "batch height width channel"]:
        x = latent[:, None, None]
        grids = self.architecture.grids[::-1]
        for i, (grid, channels) in enumerate(zip(grids, self.architecture.decoder, strict=True)):
            x = PositionalConv(channels, grid, True, self.formulation, name=f"conv{i}")(x)
            if i < len(grids) - 1:
                x = NormCelu(name=f"norm{i}")(x)
        return x


class Autoencoder(nn.Module):
    """Maps frames from 0 to 1 to four channels: the background, and a third of the expected error."""

    architecture: Architecture
    formulation: Formulation = "auto"
    precision: Precision = "auto"

    def setup(self) -> None:
        self.encoder = Encoder(self.architecture, self.formulation)
        self.decoder = Decoder(self.architecture, self.formulation)

    def __call__(self, frames: Float[Array, "batch height width 3"]) -> Float[Array, "batch height width 4"]:
        latent = self.encoder((frames * 255).astype(compute_dtype(self.precision)))
        return jax.nn.sigmoid(self.decoder(latent).astype(jnp.float32))
