"""The interface that every method meets, whether it is ours or a user's, and what a method is given to learn with."""

import abc
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from jaxtyping import Array, Bool, Float, Int, Shaped, UInt8

from jbgs.errors import InputError
from jbgs.settings import override
from jbgs.train import Objective, Params, Training

Size = tuple[int, int]
"""Height and width."""
Frame = UInt8[np.ndarray, "height width 3"]
Frames = Shaped[Array, "batch height width 3"]
"""As uint8 from 0 to 255, or floats from 0 to 1."""
Stage = Callable[..., AbstractContextManager[Callable[[int], None]]]


class Segmentation(NamedTuple):
    """What a method says of a batch of frames."""

    background: Float[Array, "batch height width 3"]
    """Each frame without its objects, from 0 to 1."""
    noise: Float[Array, "batch height width"]
    """The expected error of a colour, from 0 to 1."""
    score: Float[Array, "batch height width"]
    """The error over its threshold: above 1 speaks for foreground."""
    mask: Bool[Array, "batch height width"]
    """True on the foreground."""
    look: Int[Array, " batch"] | int = 0
    """Which of the model's backgrounds served each frame."""


class Online(NamedTuple):
    """A method's causal form, which learns from each frame as it segments it. `init` and `step` are pure."""

    init: Callable[[Array, Params | None], Any]
    """The state, from the first frame and from a model's parameters, if there is one."""
    step: Callable[[Any, Array, Array], tuple[Any, Segmentation]]
    """The next state and one frame's results, from the state, the frame and the seconds since the last."""
    params: Callable[[Any], Params]
    """A state as the parameters of a model, from which `init` goes on."""


class Device(NamedTuple):
    """What a method may want to know of the device that it runs on."""

    is_cpu: bool
    """Whether it is a CPU, and not an accelerator."""
    memory: int
    """Its memory in bytes."""


class Pace(NamedTuple):
    """How a method wants its `segment` to be called."""

    frames: int
    """The most frames in one call."""
    side_by_side: bool = False
    """Whether calls run in several threads, for work whose operations are too small to spread over cores. On a CPU,
    such work is also compiled with less effort."""


class Recording(Protocol):
    """A clip as a method sees it: RGB frames of one size, as uint8, numbered from 0."""

    @property
    def name(self) -> str:
        """What messages call the clip."""

    @property
    def count(self) -> int:
        """The number of frames."""

    @property
    def size(self) -> Size:
        """Their height and width."""

    @property
    def rate(self) -> float:
        """Frames a second. It is 25 if the input does not say."""

    def take(self, numbers: Sequence[int]) -> Iterator[tuple[int, Frame]]:
        """The frames with these ascending numbers. It can be called again. A damaged video may yield fewer."""


class Trainer(Protocol):
    """Gradient descent on a clip's frames, with checkpoints, progress and many devices."""

    count: int
    """The number of frames that it draws batches from."""
    recipe: Any
    """The recipe in training, which after an interruption is the checkpoint's, or else None."""

    @property
    def done(self) -> int:
        """The number of steps that this recipe has had."""

    def train(
        self,
        recipe: "Method",
        start: Callable[[], Params],
        objective: Objective,
        config: Training,
        stop: int | None = None,
    ) -> Params:
        """Train to the end, or to step `stop`. Unless `recipe` equals the one in training, begin with `start()`."""

    def sample(self, count: int) -> Iterator[UInt8[np.ndarray, "batch height width 3"]]:
        """Random frames, in batches that the recipe in training can take at once."""


@dataclasses.dataclass(frozen=True)
class Context:
    """What `Method.learn` is given beside the clip."""

    seed: int
    """Decides all that is random."""
    background: Frame | None
    """The user's picture of the empty scene, on the scale of the frames."""
    stage: Stage
    """Reports progress: `with stage("name", total) as report: report(done)`."""
    trainer: Callable[[], Trainer]
    """Reads the frames for gradient descent. A method that needs none does not call it."""
    foresee: Callable[[Params], None] = lambda _: None
    """Takes arrays or `jax.ShapeDtypeStruct`s like those that `learn` is likely to return, so that `segment` can be
    compiled meanwhile. A wrong guess costs only that compilation."""


class Method(abc.ABC):
    """A way to learn from a clip and to segment frames. An instance, which holds all its settings, is a recipe.

    A subclass is decorated with `jbgs.settings.settings`, and needs only `learn` and `segment`. Settings that it
    keeps in a field named `decision` can change without learning again.
    """

    takes_background: ClassVar[bool] = False
    """Whether `learn` uses `Context.background`."""
    adjustable: ClassVar[tuple[str, ...]] = ("decision",)
    """The settings that may be changed in a trained model."""

    @abc.abstractmethod
    def learn(self, clip: Recording, context: Context) -> tuple[Self, Params]:
        """The recipe, with any setting that learning settled, and what was learnt, as nested dicts of arrays."""

    @abc.abstractmethod
    def segment(self, params: Params, frames: Frames) -> Segmentation:
        """Segment each frame on its own. This is pure and is jitted, so results that no one asks for cost nothing."""

    def pace(self, size: Size, device: Device) -> Pace:
        """How frames of this size are best given to `segment`."""
        return Pace(1 if device.is_cpu else max(1, device.memory // (2000 * size[0] * size[1])))

    def online(self) -> Online | None:
        """The form that `jbgs segment --online` and a learning `Subtractor` run, if the method has one."""
        return None

    def looks(self, params: Params) -> Sequence[Shaped[np.ndarray, "rows columns 3"]]:
        """For the report: a picture of each background that `Segmentation.look` can name, at any size."""
        return ()

    def learning_depends_on(self, size: Size) -> Sequence[Any]:
        """What a stored model is valid for, beside its frames and seed.

        Items are settings, numbers, arrays, programs from `jax.jit(f).lower(...)`, or classes, functions and
        packages, which stand for their source files. The default is the settings and the file of the class.
        """
        classes = type(self).__mro__
        return [with_decision(self, None), *classes[: classes.index(Method)]]

    def option(self, name: str, value: Any) -> dict[str, Any] | None:
        """The changes of settings that an option such as `--steps` stands for, or None if it does not apply."""
        return {f"decision.{name}": value} if hasattr(getattr(self, "decision", None), name) else None

    def from_version_1(self, recipe: dict[str, Any], arrays: dict[str, Any]) -> tuple[Self, Params] | None:
        """The content of a file of format version 1, if it is of this method."""
        return None

    def as_version_1(self) -> tuple[dict[str, Any], bool | None] | None:
        """The settings and the stated complexity that version 1 named its checkpoints by, if those can go on."""
        return None


def with_decision[M: Method](recipe: M, decision: Any) -> M:
    """The recipe with other settings for its decision, if it has any."""
    return dataclasses.replace(recipe, decision=decision) if hasattr(recipe, "decision") else recipe  # type: ignore[type-var]


def option_changes(recipe: Method, options: dict[str, Any]) -> dict[str, Any]:
    """The changes of settings that options stand for. Options that are None are not given."""
    changes: dict[str, Any] = {}
    for name, value in options.items():
        if value is not None:
            if (found := recipe.option(name, value)) is None:
                raise InputError(f"--{name} does not apply to this recipe")
            changes |= found
    return changes


def with_steps[M: Method](recipe: M, steps: int) -> M:
    """The recipe with this many training steps. For `paper`, they hold for both the simple and the complex model."""
    return override(recipe, option_changes(recipe, {"steps": steps}))


def evenly_spaced(count: int, most: int) -> list[int]:
    """Up to `most` of the numbers below `count`, with the first and the last."""
    return list(range(count)) if count <= most else [-(-i * (count - 1) // max(most - 1, 1)) for i in range(most)]


def check_enough_frames(clip: Recording, count: int) -> None:
    """Refuse to learn from fewer than two frames."""
    if count < 2:
        raise InputError(f"{clip.name}: one frame cannot show what is background; give more, or a trained model")
