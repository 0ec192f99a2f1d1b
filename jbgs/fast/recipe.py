"""`fast` as a method."""

import sys
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Shaped

from jbgs import ops
from jbgs.fast import evidence, learning, scene
from jbgs.fast.evidence import Evidence
from jbgs.fast.registration import Features
from jbgs.fast.scene import Scene, Survey
from jbgs.method import Context, Device, Frames, Method, Pace, Recording, Segmentation, Size, with_decision
from jbgs.ops.pixels import to_unit
from jbgs.ops.resample import resize
from jbgs.settings import override, settings
from jbgs.train import Params


@settings(tag="fast")
class Fast(Method):
    """The default method with all its settings: see docs/fast.md."""

    survey: Survey = Survey()
    """How the background is found."""
    decision: Evidence = Evidence()
    """How a frame is compared with it."""

    takes_background: ClassVar[bool] = True

    def learn(self, clip: Recording, context: Context) -> tuple[Self, Params]:
        """Survey the scene."""
        plates, views = learning.learn(clip, self.survey, context)
        return self, {"plates": plates} | ({} if views is None else {"views": views._asdict()})

    def segment(self, params: Params, frames: Frames) -> Segmentation:
        """Compare each frame with the plate that serves it."""
        known = Scene(params["plates"], Features(**params["views"]) if "views" in params else None)
        return Segmentation(*jax.vmap(lambda frame: _segment_frame(self, known, frame))(frames))

    def pace(self, size: Size, device: Device) -> Pace:
        """The operations are too small for XLA to spread over cores, so on a CPU whole calls run side by side."""
        return super().pace(size, device)._replace(side_by_side=device.is_cpu)

    def learning_depends_on(self, size: Size) -> Sequence[Any]:
        """Learning is host code, so all files of this package and of the operations count."""
        return [with_decision(self, None), sys.modules["jbgs.fast"], ops]

    def option(self, name: str, value: Any) -> dict[str, Any] | None:
        """Adds `pixels`. There is no gradient descent, so `steps` and `precision` change nothing."""
        own = {"pixels": {"survey.pixels": value}, "steps": {}, "precision": {}}
        return own.get(name, super().option(name, value))

    def from_version_1(self, recipe: dict[str, Any], arrays: dict[str, Any]) -> tuple[Self, Params] | None:
        """Keeps the plates, the views and the settings. The thin autoencoder of version 1 added nothing."""
        if not recipe["survey"]:
            return None
        groups = {
            "survey": recipe["survey"],
            "survey.voting": recipe["survey"]["voting"],
            "decision": recipe["decision"],
        }
        changes = {
            f"{group}.{name}": value
            for group, fields in groups.items()
            for name, value in fields.items()
            if name not in ("type", "voting", "learned_noise")
        }
        return override(self, changes), arrays["scene"]


def _enlarged(background: Array, picture: Array, frame: Array, cleaned: Array) -> Float[Array, "height width 3"]:
    """The background at the frame's size. Where it is clearly in view, the frame supplies the finer detail."""
    size, in_view = (frame.shape[0], frame.shape[1]), (cleaned <= -0.5).astype(jnp.float32)
    smooth = jnp.moveaxis(resize(background - in_view[None] * picture, size), 0, -1)
    return jnp.clip(smooth + resize(in_view, size)[..., None] * to_unit(frame), 0, 1)


def _segment_frame(recipe: Fast, known: Scene, frame: Shaped[Array, "height width 3"]) -> tuple[Array, ...]:
    size, picture = (frame.shape[0], frame.shape[1]), scene.working_picture(frame, recipe.survey)
    prior = scene.expected(known, picture, recipe.survey)
    score, cleaned = evidence.decide(picture, prior, recipe.decision)
    same_size = picture.shape[1:] == size
    background = jnp.moveaxis(prior[:3], 0, -1) if same_size else _enlarged(prior[:3], picture, frame, cleaned)
    return background, resize(jnp.minimum(prior[3], 1), size), resize(jnp.exp(score), size), resize(cleaned, size) > 0


FAST = Fast()
"""The default recipe."""
