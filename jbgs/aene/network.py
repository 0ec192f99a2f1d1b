"""The autoencoder of section 6.1: a frame in, its background and its noise out."""

import contextlib
from collections.abc import Callable
from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Shaped

from jbgs.aene.architecture import LATENTS, Architecture, Plan
from jbgs.aene.layers import NormCelu, PositionalConv
from jbgs.ops.conv import Formulation
from jbgs.ops.pixels import to_unit
from jbgs.settings import Count, settings, static

Precision = Literal["auto", "float32", "bfloat16"]
Half = nn.Module | Callable[[tuple[int, int]], nn.Module]
_FEWEST_NORMALISED = 4
"""Normalising takes away a mean and a scale, which would leave a smaller code next to nothing."""


@settings(tag="paper.network")
class NetworkSettings:
    """The shape of the autoencoder, and how it is computed."""

    plan: Plan = static(default="simple")
    """The channels of each layer: a row of Table 7, or Tables 8 and 9."""
    formulation: Formulation = static(default="auto")
    """How convolutions are computed. The parameters are the same for all."""
    precision: Precision = static(default="auto")
    """The type of activations. `auto` is float32 on a CPU and bfloat16 on an accelerator."""
    latents: Count = static(default=LATENTS)
    """The number of latent variables."""
    encoder: Half | None = static(default=None)
    """Your own Flax module from frames, as floats from 0 to 1, to codes. It may also be a function that makes the
    module from the frames' `(height, width)`."""
    decoder: Half | None = static(default=None)
    """Likewise from codes to (batch, height, width, 4): the background and the noise, before the sigmoid."""


def compute_dtype(precision: Precision) -> jnp.dtype:
    """The type of activations. Parameters, statistics and the loss are always float32."""
    if precision == "auto":
        precision = "float32" if jax.default_backend() == "cpu" else "bfloat16"
    return jnp.dtype(precision)


def _products(precision: Precision) -> contextlib.AbstractContextManager[object]:
    """Unless told otherwise, a GPU rounds the factors of a float32 product to TF32, and a TPU to bfloat16."""
    return jax.default_matmul_precision("highest") if precision == "float32" else contextlib.nullcontext()


class Encoder(nn.Module):
    """The Flax module from frames, as uint8 or as floats from 0 to 1, to latent variables."""

    architecture: Architecture
    """The layers, from `jbgs.aene.architecture.architecture(height, width)`."""
    formulation: Formulation = "auto"
    """How convolutions are computed."""
    precision: Precision = "auto"
    """The type of activations."""

    @nn.compact
    def __call__(self, frames: Shaped[Array, "batch height width 3"]) -> Float[Array, "batch latent"]:
        x = (to_unit(frames) * 255).astype(compute_dtype(self.precision))
        for i, (grid, channels) in enumerate(zip(self.architecture.grids, self.architecture.encoder, strict=True)):
            with _products(self.precision):
                x = PositionalConv(channels, grid, False, self.formulation, name=f"conv{i}")(x)
            x = NormCelu(name=f"norm{i}")(x) if channels >= _FEWEST_NORMALISED else nn.celu(x)
        return x[:, 0, 0]


class Decoder(nn.Module):
    """The Flax module from latent variables to four channels of the frames' size, before the sigmoid."""

    architecture: Architecture
    """The layers, from `jbgs.aene.architecture.architecture(height, width)`."""
    formulation: Formulation = "auto"
    """How convolutions are computed."""
    precision: Precision = "auto"
    """The type of activations."""

    @nn.compact
    def __call__(self, codes: Float[Array, "batch *latent"]) -> Float[Array, "batch height width 4"]:
        x = codes.reshape(len(codes), 1, 1, -1).astype(compute_dtype(self.precision))
        grids = self.architecture.grids[::-1]
        for i, (grid, channels) in enumerate(zip(grids, self.architecture.decoder, strict=True)):
            with _products(self.precision):
                x = PositionalConv(channels, grid, True, self.formulation, name=f"conv{i}")(x)
            if i < len(grids) - 1:
                x = NormCelu(name=f"norm{i}")(x)
        return x


class Autoencoder(nn.Module):
    """The Flax module from frames to four channels: the background, and a third of the expected error."""

    architecture: Architecture
    """The layers, from `jbgs.aene.architecture.architecture(height, width)`."""
    formulation: Formulation = "auto"
    """How convolutions are computed."""
    precision: Precision = "auto"
    """The type of activations."""
    make_encoder: Callable[[], nn.Module] | None = None
    """Makes an encoder in place of the paper's."""
    make_decoder: Callable[[], nn.Module] | None = None
    """Makes a decoder in place of the paper's."""

    def setup(self) -> None:
        shared = self.architecture, self.formulation, self.precision
        self.encoder = self.make_encoder() if self.make_encoder else Encoder(*shared)
        self.decoder = self.make_decoder() if self.make_decoder else Decoder(*shared)

    def encode(self, frames: Shaped[Array, "batch height width 3"]) -> Float[Array, "batch *latent"]:
        """The frames' latent variables."""
        with _products(self.precision):
            return self.encoder(to_unit(frames))

    def decode(self, codes: Float[Array, "batch *latent"]) -> Float[Array, "batch height width 4"]:
        """The background and the noise that latent variables stand for."""
        with _products(self.precision):
            output = self.decoder(codes)
        if output.shape[1:] != (shape := (*(axis.size for axis in self.architecture.grids[0]), 4)):
            raise ValueError(f"The decoder must return the shape {('batch', *shape)}, not {output.shape}.")
        return jax.nn.sigmoid(output.astype(jnp.float32))

    def __call__(self, frames: Shaped[Array, "batch height width 3"]) -> Float[Array, "batch height width 4"]:
        return self.decode(self.encode(frames))
