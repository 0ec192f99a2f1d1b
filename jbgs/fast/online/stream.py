"""`init`, `step` and `run`."""

import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike, Float, Shaped

from jbgs.errors import InputError
from jbgs.fast import decider
from jbgs.fast.detail import Scrutiny
from jbgs.fast.focus import focused
from jbgs.fast.online import camera, changes, looks, watch
from jbgs.fast.online.sight import Sight
from jbgs.fast.online.state import State, from_frame, from_params
from jbgs.fast.outages import is_outage
from jbgs.fast.recipe import FAST, Fast
from jbgs.fast.segmentation import conclude
from jbgs.method import Segmentation
from jbgs.ops.branch import when
from jbgs.train import Params

_LEARNING_SECONDS = 0.15
"""The plate takes in one picture in this time."""
_YOUNG = 12
"""While its cells have had fewer pictures than this on average, it takes in each."""
_SCRUTINY = Scrutiny(lambda picture, prior: decider.logits(picture, prior)[0], outline_tiles=16)
"""It allows for ghosts in the plate, and keeps the time for a large frame nearly the same however busy that is."""


def init(frame: Shaped[ArrayLike, "..."], recipe: Fast = FAST, params: Params | None = None) -> State:
    """The state of a stream, before its first `step`.

    Args:
        frame: the first frame, (height, width, 3), or a picture of the empty scene.
        recipe: `jbgs.FAST`, perhaps with other settings. Give `step` and `run` the same.
        params: those of a model of this camera, to go on from. Give its recipe too.
    """
    sight = Sight.of(frame, recipe.survey)
    state = from_frame(sight, recipe.survey) if params is None else from_params(params, sight, recipe.survey)
    # To be donated, its arrays must be distinct, and none may be the caller's.
    return jax.tree.map(jnp.copy, state)


def _check(state: State, sight: Sight) -> None:
    look = state.look
    if look.plate.shape[1:] != sight.working or (look.sharp and look.sharp.colours.shape != sight.frame.shape):
        raise InputError(f"This state is not for frames of shape {sight.frame.shape} with this recipe.")


def step(
    state: State, frame: Shaped[ArrayLike, "..."], recipe: Fast = FAST, seconds: Float[ArrayLike, ""] = 1 / 25
) -> tuple[State, Segmentation]:
    """Segment one frame, and learn from it. Under `jit`, donate the state, or its plates are copied each time.

    Args:
        state: from `init` or an earlier step.
        frame: (height, width, 3), as uint8 or as floats from 0 to 1.
        recipe: the one that the state was made with. Its `decision` may change at any time.
        seconds: the time since the last frame.

    Returns:
        The state for the next frame, and the frame's results, without a batch axis.
    """
    config, seconds = recipe.survey, jnp.asarray(seconds, jnp.float32)
    frame, picture, small = sight = Sight.of(frame, config)
    _check(state, sight)
    expectation = changes.expect(state.look, sight, config)
    is_live = ~is_outage(picture, small, expectation.small, expectation.gain, None)
    state = state._replace(waited=state.waited + seconds * is_live, camera=camera.rested(state.camera, seconds))
    is_due = (state.waited >= _LEARNING_SECONDS) | (state.memory.pictures.mean() < _YOUNG)

    if config.registration:
        is_suspect = is_live & camera.may_have_moved(state.camera, small, looks.lit(expectation))
        state, expectation = when(
            is_suspect, lambda x: changes.follow_camera(x, sight, seconds, config), (state, expectation)
        )
    is_suspect = looks.differs_widely(small, looks.lit(expectation))
    is_suspect &= is_live & (is_due | looks.differs_widely(small, state.previous))
    state, expectation = when(is_suspect, lambda x: changes.follow_look(x, sight, config), (state, expectation))

    logits = focused(decider.logits, picture, expectation.prior, sight.size, recipe.decision)
    scene = state.look.pick(None).scene()
    objects = watch.foreground(logits, small, looks.lit(expectation))
    result = Segmentation(*conclude(scene, frame, picture, expectation, objects, is_live, recipe.decision, _SCRUTINY))
    state = when(is_live & is_due, lambda x: changes.learn((x, expectation), sight, logits, result.mask, config), state)
    return state._replace(previous=jnp.where(is_live, small, state.previous)), result._replace(look=state.place)


def run(
    state: State, frames: Shaped[ArrayLike, "..."], recipe: Fast = FAST, seconds: Float[ArrayLike, ""] = 1 / 25
) -> tuple[State, Segmentation]:
    """`step` over frames that are `seconds` apart. Under `jit`, results that are not used are not computed.

    Returns:
        The state after the last frame, and the results of all frames, stacked.
    """
    return jax.lax.scan(lambda state, frame: step(state, frame, recipe, seconds), state, jnp.asarray(frames))
