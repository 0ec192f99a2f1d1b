"""AE-NE as a method: how it trains, with the test of section 3.3, and how it segments."""

import functools
import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jbgs import train
from jbgs.aene import decision, version1
from jbgs.aene.complexity import background_variation
from jbgs.aene.loss import LossSettings
from jbgs.aene.model import PaperSettings, init_params, objective, reconstruct
from jbgs.aene.network import NetworkSettings
from jbgs.method import Context, Device, Frames, Method, Pace, Recording, Segmentation, Size, Trainer, with_decision
from jbgs.ops.pixels import to_unit
from jbgs.settings import from_json, override, settings, to_json
from jbgs.train import Params, Training

_BYTES_PER_PIXEL = {"simple": 1000, "complex": 2000, "image_set": 8000}
"""An upper estimate of a training step's memory for each pixel of a frame."""
_CACHED_PIXELS, _CPU_BYTES = 200_000, 512 << 20
_TESTED_PIXELS = 25_000
"""The complexity test samples larger frames on a coarser grid."""


@settings(tag="paper")
class Recipe(PaperSettings, Method):
    """AE-NE with all its settings. `jbgs.PAPER` has the published ones."""

    adjustable: ClassVar[tuple[str, ...]] = ("decision", "network.precision", "network.formulation")

    def learn(self, clip: Recording, context: Context) -> tuple[Self, Params]:
        """Train the simple model, and start again with the complex one if the backgrounds vary too much."""
        trainer = context.trainer()

        def trained(recipe: Self, stop: int | None = None) -> Params:
            start = functools.partial(_start, context.seed, recipe, clip.size)
            if recipe == self:
                context.foresee(_start.eval_shape(*start.args))
            return trainer.train(recipe, start, objective(recipe, with_values=True), recipe.training, stop)

        recipe = trainer.recipe or self
        if (test := recipe.complexity) and test.is_complex is not None:
            recipe = recipe.settled(test.is_complex, trainer.count)
        elif test and trainer.done <= (stop := round(recipe.training.steps * test.after)):
            params = trained(recipe, stop)
            with context.stage("complexity test"):
                if _variation(recipe, params, trainer, test.frames) > test.threshold:
                    recipe = recipe.settled(True, trainer.count)
        return recipe, trained(recipe)

    def settled(self, is_complex: bool, frame_count: int) -> Self:
        """What the recipe becomes once the answer of its complexity test is known."""
        changes: dict[str, Any] = {"complexity": None}
        if is_complex and (test := self.complexity):
            steps = max(test.steps, test.epochs * max(frame_count // self.training.batch_size, 1))
            changes |= {"network.plan": "complex", "training.steps": steps}
        return override(self, changes)

    def segment(self, params: Params, frames: Frames) -> Segmentation:
        """Section 3.2."""
        output = reconstruct(self, params, frames)
        score = decision.score(to_unit(frames), output, self.decision)
        return Segmentation(output[..., :3], output[..., 3], score, decision.clean_up(score > 1, self.decision))

    def pace(self, size: Size, device: Device) -> Pace:
        """As many frames as stay in a CPU's cache, or fill half an accelerator's memory."""
        frame_bytes = math.prod(size) * _BYTES_PER_PIXEL[self.network.plan]
        if device.is_cpu:
            return Pace(max(1, min(_CACHED_PIXELS // math.prod(size), _CPU_BYTES // frame_bytes)))
        return Pace(max(1, device.memory // 2 // frame_bytes))

    def learning_depends_on(self, size: Size) -> Sequence[Any]:
        """The traced training, so that an edit to the network or the loss counts, and one to a comment does not."""
        recipe = with_decision(self, None)
        possible = [recipe, recipe.settled(True, 0)] if recipe.complexity else [recipe]
        frames = jax.ShapeDtypeStruct((self.training.batch_size, *size, 3), np.uint8)
        key = jax.eval_shape(jax.random.key, 0)
        return [self.complexity, jax.tree.leaves(recipe), *(_first_step.lower(key, x, frames) for x in possible)]

    def option(self, name: str, value: Any) -> dict[str, Any] | None:
        """Adds `steps`, `precision` and `complexity`."""
        if name == "steps":
            either = {"complexity.steps": value, "complexity.epochs": 0} if self.complexity else {}
            return {"training.steps": value} | either
        if name == "precision":
            return {"network.precision": value}
        if name == "complexity" and self.complexity:
            return {"complexity.is_complex": value == "complex"}
        return super().option(name, value)

    def from_version_1(self, recipe: dict[str, Any], arrays: dict[str, Any]) -> tuple[Self, Params] | None:
        """Version 1 marked this method by having no survey."""
        return None if recipe["survey"] else (from_json(version1.upgraded(recipe)), arrays["params"])

    def as_version_1(self) -> tuple[dict[str, Any], bool | None] | None:
        """Any recipe that version 1 could state."""
        stored = version1.downgraded(to_json(self))
        return None if stored is None else (stored, self.complexity.is_complex if self.complexity else None)


@jax.jit(static_argnums=2)
def _start(seed: int, recipe: Recipe, size: Size) -> Params:
    return init_params(jax.random.key(seed), recipe, *size)


@jax.jit
def _first_step(key: PRNGKeyArray, recipe: Recipe, frames: Frames) -> tuple[train.TrainState, Array]:
    state = train.init(init_params(key, recipe, *frames.shape[1:3]), recipe.training)
    return train.step(state, frames, objective(recipe), recipe.training)[0], background_variation(frames)


@jax.jit
def _coarse_backgrounds(recipe: Recipe, params: Params, frames: Frames) -> Float[Array, "batch rows columns 3"]:
    stride = math.ceil(math.sqrt(math.prod(frames.shape[1:3]) / _TESTED_PIXELS))
    return reconstruct(recipe, params, frames)[:, ::stride, ::stride, :3]


def _variation(recipe: Recipe, params: Params, trainer: Trainer, count: int) -> float:
    """m̄ of equation 12, from `count` frames."""
    params = jax.device_put(params)
    backgrounds = np.concatenate([np.asarray(_coarse_backgrounds(recipe, params, x)) for x in trainer.sample(count)])
    return float(jax.jit(background_variation)(backgrounds, recipe.loss.soft_threshold))


PAPER = Recipe()
"""AE-NE as published."""

IMAGE_SET = Recipe(
    network=NetworkSettings(plan="image_set"),
    loss=LossSettings(least_radius=0),
    training=Training(steps=500_000, learning_rate=2e-3, batch_size=128),
    complexity=None,
)
"""AE-NE for sets of 64×64 or 128×128 images: section 4.5. The paper also turns the clean-up off at 64×64."""
