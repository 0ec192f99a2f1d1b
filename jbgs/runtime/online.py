"""A method's online form on the host: one frame at a time, with its state kept on the device."""

import functools
from collections.abc import Collection
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from jbgs.errors import InputError
from jbgs.io.clip import Clip
from jbgs.io.levels import Levels, find_levels, to_rgb8
from jbgs.io.opening import open_clip
from jbgs.method import Frame, Method, Online
from jbgs.model import Model
from jbgs.ops.fusion import quick_compilation
from jbgs.runtime import devices
from jbgs.runtime.inference import Region, Result, check_size, on_host, selected
from jbgs.runtime.learning import check_sides
from jbgs.runtime.matching import is_off_scale, usual_levels
from jbgs.train import Params

_BACKGROUND_SECONDS = 60.0
"""The user's picture of the empty scene counts as if it had been seen for this long."""


def recipe_of(method: Method | Model) -> Method:
    return method.recipe if isinstance(method, Model) else method


def online_form(method: Method | Model) -> Online:
    """Refuses a method that has none."""
    if (form := recipe_of(method).online()) is None:
        raise InputError("This method cannot learn online, though `fast` can")
    return form


def _init(recipe: Method, frame: Array, params: Params | None) -> Any:
    return online_form(recipe).init(frame, params)


def _step(
    state: Any, recipe: Method, frame: Array, seconds: Float[Array, ""], region: Region | None, outputs: tuple[str, ...]
) -> tuple[Any, dict[str, Array]]:
    state, segmentation = online_form(recipe).step(state, frame, seconds)
    return state, selected(segmentation, region, outputs)


@functools.cache
def _programs(on_cpu: bool) -> tuple[Any, Any]:
    once, often = (quick_compilation(runs_often) if on_cpu else None for runs_often in (False, True))
    step = jax.jit(_step, donate_argnames="state", static_argnames="outputs", compiler_options=often)
    return jax.jit(_init, compiler_options=once), step


class Learner:
    """Segments the frames of one camera in order, and learns from each."""

    def __init__(
        self,
        method: Method | Model,
        clip: Clip,
        region: Region | None = None,
        levels: Levels | None = None,
        background: Clip | None = None,
    ) -> None:
        """Only the form and the first frame of `clip` are used. `background` is a picture of the empty scene."""
        model = method if isinstance(method, Model) else None
        self._recipe, self.size, self._kind = recipe_of(method), clip.size, clip.first.dtype
        online_form(self._recipe)
        check_sides(clip)
        if model:
            check_size("The model", model.size, clip.size)
        # A scale that only one frame gave may prove too narrow.
        self._may_widen = not levels and clip.count < 2
        self.levels = levels or (usual_levels(model, clip) if model else find_levels(clip))
        self._placed, self._region = jax.device_put((self._recipe, region))
        self._background = None
        if background:
            is_alike = background.first.dtype == self._kind
            self._background = to_rgb8(background.first, self.levels if is_alike else find_levels(background))
        init, self._step = _programs(devices.on_cpu())
        start = self.picture(clip.first) if self._background is None else self._background
        self._state = init(self._placed, start, model and model.params)

    def picture(self, image: np.ndarray) -> Frame:
        """A checked frame on the scale of the stream."""
        if (image.shape[:2], image.dtype) != (self.size, self._kind):
            now, first = (f"{x[1]}×{x[0]} {kind}" for x, kind in ((image.shape, image.dtype), (self.size, self._kind)))
            raise InputError(f"This frame is {now}, but the first was {first}")
        if self._may_widen and is_off_scale(image, self.levels):
            black, white = find_levels(open_clip(image[None]))
            self.levels = min(black, self.levels[0]), max(white, self.levels[1])
        return to_rgb8(image, self.levels)

    def compile(self, outputs: Collection[str]) -> None:
        """Have the program ready, so that the first frame need not wait for it."""
        frame, seconds = np.zeros((*self.size, 3), np.uint8), np.float32(0)
        self._step.lower(
            self._state, self._placed, frame, seconds, self._region, outputs=tuple(sorted(outputs))
        ).compile()

    def step(self, picture: Frame, seconds: float, outputs: Collection[str]) -> tuple[Result, int]:
        """The named results of a picture that came so long after the last, and the look that served it."""
        if (background := self._background) is not None:
            self._background = None
            self.step(background, _BACKGROUND_SECONDS, outputs)
        self._state, results = self._step(
            self._state, self._placed, picture, np.float32(seconds), self._region, outputs=tuple(sorted(outputs))
        )
        return on_host(results, ...), int(results["looks"])

    def model(self) -> Model:
        """A copy of all that has been learnt."""
        levels = self._kind.name, float(self.levels[0]), float(self.levels[1])
        return Model(self._recipe, online_form(self._recipe).params(self._state), self.size, levels)
