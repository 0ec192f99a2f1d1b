"""`fast` as a method."""

import sys
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import jax
import numpy as np
from jaxtyping import Float

from jbgs import ops
from jbgs.fast.decision import Decision
from jbgs.fast.plate import UNKNOWN
from jbgs.fast.scene import Scene, Survey
from jbgs.fast.segmentation import segment_frame
from jbgs.method import Context, Device, Frames, Method, Online, Pace, Recording, Segmentation, Size, with_decision
from jbgs.settings import override, settings
from jbgs.train import Params


@settings(tag="fast")
class Fast(Method):
    """The default method with all its settings: see docs/fast.md."""

    survey: Survey = Survey()
    """How the background is found."""
    decision: Decision = Decision()
    """How a frame is compared with it."""

    takes_background: ClassVar[bool] = True

    def learn(self, clip: Recording, context: Context) -> tuple[Self, Params]:
        """Survey the scene."""
        from jbgs.fast.survey.chapters import survey

        return self, survey(clip, self.survey, context).as_params()

    def segment(self, params: Params, frames: Frames) -> Segmentation:
        """Compare each frame with the look that serves it."""
        scene = Scene.of(params)
        if len(frames) == 1:
            # Under `vmap`, a loop over tiles would copy the whole frame at each turn.
            return Segmentation(*(x[None] for x in segment_frame(scene, frames[0], self.survey, self.decision)))
        return Segmentation(*jax.vmap(lambda x: segment_frame(scene, x, self.survey, self.decision))(frames))

    def online(self) -> Online:
        """The functions of `jbgs.online`, with these settings."""
        from jbgs.fast.online.state import State
        from jbgs.fast.online.stream import init, step

        return Online(
            lambda frame, params: init(frame, self, params),
            lambda state, frame, seconds: step(state, frame, self, seconds),
            State.as_params,
        )

    def looks(self, params: Params) -> Sequence[Float[np.ndarray, "rows columns 3"]]:
        """The plates' colours, without the rows and columns that no frame has shown."""
        plates = np.moveaxis(np.asarray(params["plates"]), 1, -1)
        seen = (x | ~x.any() for x in plates[..., 3] < UNKNOWN)
        return [plate[x.any(axis=1)][:, x.any(axis=0), :3] for plate, x in zip(plates, seen, strict=True)]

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
        """Each plate becomes a look. The decider takes the place of the rule and of the thin autoencoder."""
        if not recipe["survey"]:
            return None
        survey = {f"survey.{name}": recipe["survey"][name] for name in ("pixels", "frames", "registration", "exposure")}
        voting = {f"survey.voting.{name}": x for name, x in recipe["survey"]["voting"].items() if name != "type"}
        decision = {f"decision.{name}": recipe["decision"][name] for name in ("sensitivity", "cleanup")}
        return override(self, survey | voting | decision), arrays["scene"]


FAST = Fast()
"""The default recipe."""
