"""What a stream carries from frame to frame, and its form as the parameters of a model."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jbgs.errors import InputError
from jbgs.fast.expectation import misfits
from jbgs.fast.online import camera, memory, sharp, watch
from jbgs.fast.online.sight import Sight
from jbgs.fast.scene import Scene, Sharp, Small, Survey, coarse
from jbgs.ops.resample import resize
from jbgs.train import Params

_MODEL_SUPPORT = 60.0
"""A model's plates are trusted as if they had held for this many seconds."""
JUST_TAKEN = 1e-3
"""The least service of a look."""


class Look(NamedTuple):
    """One look of the scene, or several along a first axis."""

    plate: Float[Array, "*look 6 height width"]
    thumbnail: Float[Array, "*look 3 rows columns"]
    sharp: Sharp | None
    """For frames that are larger than the working size."""

    @classmethod
    def of(cls, plate: Float[Array, "*look 6 height width"], detail: Sharp | None) -> "Look":
        return cls(plate, resize(plate[..., :3, :, :], coarse((plate.shape[-2], plate.shape[-1]))), detail)

    def pick(self, index: Any) -> "Look":
        return jax.tree.map(lambda x: x[index], self)

    def holding(self, index: Int[Array, ""], look: "Look") -> "Look":
        """These looks, with another in one place."""
        return jax.tree.map(lambda x, new: jnp.asarray(x).at[index].set(new), self, look)

    def scene(self) -> Scene:
        return Scene(self.plate, self.thumbnail, sharp=self.sharp)


class State(NamedTuple):
    """All that a stream has learnt. It is a pytree of arrays, whose shapes never change."""

    look: Look
    """The look that is in use."""
    bank: Look
    """The looks as they were last used. Empty places come last."""
    place: Int[Array, ""]
    """That of the look in use."""
    served: Float[Array, " look"]
    """The seconds for which each look has been in use lately. It is 0 for an empty place."""
    memory: memory.Memory
    """The noise of the look in use."""
    watch: watch.Watch
    """What stands in front of it, and for how long."""
    camera: camera.Camera
    """Where the camera points."""
    previous: Small
    """The last picture, at the coarse size."""
    waited: Float[Array, ""]
    """The seconds since the plate last took in a picture."""
    lessons: Int[Array, ""]
    """How many pictures it has taken in."""

    def as_params(self) -> Params:
        """The state of one stream as the parameters of a `Model`, in NumPy arrays. It is not for use under `jit`."""
        taken = np.count_nonzero(self.served)
        bank = jax.tree.map(lambda x: np.array(np.asarray(x)[:taken]), self.bank)
        for looks, look in zip(jax.tree.leaves(bank), jax.tree.leaves(self.look), strict=True):
            looks[int(self.place)] = look
        rest = {_name(path): np.array(x) for path, x in jax.tree.leaves_with_path(_without_looks(self))}
        return bank.scene().as_params() | {"online": rest}


def _name(path: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def _without_looks(state: State) -> dict[str, Any]:
    return {name: x for name, x in state._asdict().items() if not isinstance(x, Look)}


def _state(looks: Look, place: Int[Array, ""], pictures: float, support: float, capacity: int) -> State:
    taken, look = len(looks.plate), looks.pick(place)
    return State(
        look,
        jax.tree.map(lambda x: jnp.pad(x, [(0, capacity - taken)] + [(0, 0)] * (x.ndim - 1)), looks),
        place.astype(jnp.int32),
        jnp.float32(support + JUST_TAKEN) * (jnp.arange(capacity) < taken),
        memory.recall(look.plate, pictures),
        watch.fresh(look.thumbnail, support),
        camera.at_rest(),
        look.thumbnail,
        jnp.float32(0),
        jnp.int32(0),
    )


def _looks(plates: Float[Array, "look 6 height width"], detail: Sharp | None, sight: Sight, config: Survey) -> Look:
    if detail is None and config.detail and sight.working != sight.size:
        detail = jax.lax.map(lambda plate: sharp.enlarged(plate, sight.size), plates)
    return Look.of(plates, jax.tree.map(jnp.asarray, detail))


def from_frame(sight: Sight, config: Survey) -> State:
    """Of a scene of which only this frame is known."""
    looks = _looks(memory.first_plate(sight.picture)[None], None, sight, config)
    return _state(looks, jnp.int32(0), 1, 0, config.looks)


def from_params(params: Params, sight: Sight, config: Survey) -> State:
    """From a model, with the look that suits this frame. One that was learnt online goes on just where it stopped."""
    scene, (rows, columns) = Scene.of(params), sight.working
    # The plates of a moving camera have margins.
    top, left = ((n - m) // 2 for n, m in zip(scene.plates.shape[2:], sight.working, strict=True))
    if scene.plates.shape[2:] != sight.working and (scene.views is None or not top == left > 0):
        raise InputError(f"These parameters are not for frames of shape {sight.frame.shape} with this recipe.")
    plates = jnp.asarray(scene.plates, jnp.float32)[:, :, top : top + rows, left : left + columns]
    looks = _looks(plates, scene.sharp if scene.views is None else None, sight, config)
    if (stored := params.get("online")) is None:
        place = misfits(sight.small, looks.thumbnail)[1].argmin()
        return _state(looks, place, memory.RECALLED, _MODEL_SUPPORT, max(len(plates) + 1, config.looks))
    looks = looks._replace(thumbnail=jnp.asarray(scene.thumbnails))
    state = _state(looks, jnp.asarray(stored["place"]), 1, 0, len(stored["served"]))
    return state._replace(
        **jax.tree.map_with_path(lambda path, _: jnp.asarray(stored[_name(path)]), _without_looks(state))
    )
