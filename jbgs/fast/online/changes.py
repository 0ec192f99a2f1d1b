"""The changes of state that only some frames bring: the camera moves, the look changes, the plate learns."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jbgs.fast.colour import expose, exposure_gain
from jbgs.fast.decision import Plane
from jbgs.fast.expectation import Expectation, exposed, local_light, misfits, seen_through, smeared, under_gain
from jbgs.fast.online import camera, looks, memory, sharp, watch
from jbgs.fast.online.sight import Sight
from jbgs.fast.online.state import JUST_TAKEN, Look, State
from jbgs.fast.plate import UNKNOWN, Prior, squared
from jbgs.fast.scene import Survey, warp
from jbgs.ops.branch import when
from jbgs.ops.resample import Homography, gradient, resize
from jbgs.ops.windows import local_max

Outlook = tuple[State, Expectation]
"""A state, and the background that it expects of the frame in hand."""
_REEXPOSE = 0.1
"""The plate takes the frames' exposure once the log of their gain is this large."""
_SERVICE_SECONDS = 3600.0
"""The time over which a look's service is forgotten. When the bank is full, the look that served least goes."""
_BLURRING = 0.7
"""In pixels. Moving a plate blurs it, and so adds to its noise as a shift by this much would."""
_SETTLED_SECONDS = 1.0
_BETTER = 0.7
"""A look from the bank takes over if it has this share of the misfit."""
_KNOWN_SUPPORT = 10.0
"""A look from the bank is trusted as if it had held for this many seconds."""


def expect(look: Look, sight: Sight, config: Survey) -> Expectation:
    """What a still camera shows of a look. This is done for every frame, so a quarter of the cells give the gain."""
    gain = jnp.ones((3, 1, 1), jnp.float32)
    if config.exposure:
        gain = exposure_gain(sight.small[:, ::2, ::2], look.thumbnail[:, ::2, ::2])
    return Expectation(*under_gain(sight.picture, look.plate, gain), gain, look.thumbnail, jnp.int32(0))


def _moved(planes: Array, homography: Homography) -> tuple[Array, Array]:
    """Planes of any size, and where they reach, in the coordinates that `homography` takes to theirs."""
    size = planes.shape[1], planes.shape[2]
    return warp(planes, homography, size, size)


def _without_detail(look: Look, sight: Sight) -> Look:
    return look._replace(sharp=look.sharp and sharp.enlarged(look.plate, sight.size))


def _anchor(state: State) -> State:
    """Move the plate, and all that is known of it, to where the camera has drifted."""
    drift = state.camera.drift
    fine, inside = _moved(jnp.concatenate([state.look.plate, state.memory.variance]), drift)
    plate = jnp.concatenate([fine[:3], jnp.where((inside & (fine[3] < 0.3 * UNKNOWN))[None], fine[3:6], UNKNOWN)])
    maps, tree = jax.tree.flatten((state.memory[1:], state.watch))
    planes, is_old = _moved(jnp.concatenate([x.reshape(-1, *x.shape[-2:]) for x in maps]), drift)
    parts = jnp.split(planes, np.cumsum([x.size // is_old.size for x in maps])[:-1])
    kept, watched = jax.tree.unflatten(tree, [part.reshape(x.shape) for part, x in zip(parts, maps, strict=True)])
    down, across = gradient(fine[:3])
    kept = memory.Memory(fine[6:] + _BLURRING**2 * (squared(down) + squared(across)), *kept)
    return state._replace(
        look=Look.of(plate, state.look.sharp),
        # A plate that has been stretched lacks detail, so it learns quickly again.
        memory=kept._replace(pictures=is_old * jnp.minimum(kept.pictures, memory.RECALLED / 2)),
        watch=watched._replace(support=is_old * watched.support),
        camera=camera.anchored(state.camera),
    )


def follow_camera(outlook: Outlook, sight: Sight, seconds: Float[Array, ""], config: Survey) -> Outlook:
    """Look for motion, and if there is any, expect what the moved camera shows."""
    state, expectation = outlook
    found, is_off = camera.follow(state.camera, sight.picture, state.look.plate[:3], seconds)
    has_moved, state = state.camera.moves | found.moves, when(is_off, _anchor, state._replace(camera=found))

    def moved(_: Expectation) -> Expectation:
        prior = seen_through(state.look.plate, state.camera.homography, sight.working)
        return smeared(sight.picture, exposed(sight.picture, sight.small, prior, config))

    return state._replace(camera=camera.settled(state.camera)), when(has_moved, moved, expectation)


def _relit(state: State, expectation: Expectation, sight: Sight) -> Prior:
    """A plate for new light: the picture, except where objects stood under the old light and still hide the scene."""
    hidden = local_max(state.memory.marked, 3)
    light = local_light(sight.small, looks.lit(expectation), 1 - hidden)
    maps = resize(jnp.concatenate([jnp.exp(light), hidden[None]]), sight.working)
    behind = jnp.clip(expose(expectation.prior[:3], maps[:3]), 0, 1)
    return jnp.concatenate([sight.picture + maps[3:] * (behind - sight.picture), expectation.prior[3:]])


def follow_look(outlook: Outlook, sight: Sight, config: Survey) -> Outlook:
    """Take up another look, if a picture that differs widely from the expected one calls for it."""
    state, expectation = outlook
    has_settled, moves = (state.watch.still > _SETTLED_SECONDS).mean() > 0.3, state.camera.moves
    is_relit, is_cut = looks.novelty(sight.small, state.previous, looks.lit(expectation), has_settled, moves)
    misfit = misfits(sight.small, state.bank.thumbnail.at[state.place].set(expectation.small))[1]
    best = jnp.where(state.served > 0, misfit, jnp.inf).argmin()
    is_known = misfit[best] < _BETTER * misfit[state.place]
    place = jnp.where(is_known, best, state.served.argmin()).astype(jnp.int32)

    def change(outlook: Outlook) -> Outlook:
        state, expectation = outlook
        bank = state.bank.holding(state.place, state.look)
        plate = jnp.where(is_cut, memory.first_plate(sight.picture), _relit(state, expectation, sight))
        look = when(~is_known, lambda x: _without_detail(Look.of(plate, x.sharp), sight), bank.pick(place))
        state = state._replace(
            look=look,
            bank=bank,
            place=place,
            served=state.served.at[place].set(jnp.where(is_known, state.served[place], JUST_TAKEN)),
            memory=memory.recall(look.plate, jnp.select([is_known, is_relit], [memory.RECALLED, 2.0], 1.0)),
            watch=watch.fresh(look.thumbnail, _KNOWN_SUPPORT * is_known),
            camera=camera.at_rest(),
        )
        return state, expect(look, sight, config)

    return when(is_known | is_relit | is_cut, change, outlook)


def _on_the_plate(view: memory.View, homography: Homography) -> memory.View:
    back = jnp.linalg.inv(homography)
    (picture, shown), marks = _moved(view.picture, back), _moved(jnp.stack(view.seen), back)[0]
    return memory.View(picture, resize(picture, (marks.shape[1], marks.shape[2])), shown, watch.Marks._make(marks))


def learn(
    outlook: Outlook, sight: Sight, logits: tuple[Plane, Plane], mask: Bool[Array, "rows columns"], config: Survey
) -> State:
    """Take in a frame of which the decider gave these logits, and which got this mask."""
    state, (_, known, gain, *_) = outlook
    look, moves, specks = state.look, state.camera.moves, jnp.zeros(sight.cells, jnp.float32)
    if look.sharp is not None:
        specks = jnp.minimum(4 * resize(sharp.marked_blocks(mask), sight.cells), 1)
    view = memory.View(sight.picture, sight.small, jnp.ones(sight.working, bool), watch.marks(logits, known, specks))
    if config.registration:
        view = when(moves, lambda view: _on_the_plate(view, state.camera.homography), view)
    # Each change of exposure rounds the sharp plate, so small ones are left to the gain.
    regain = jnp.where(jnp.abs(jnp.log(gain)).max() > _REEXPOSE, gain, 1)
    view = view._replace(picture=expose(view.picture, regain / gain), small=expose(view.small, regain / gain))
    colours, thumbnail = (jnp.clip(expose(x, regain), 0, 1) for x in (look.plate[:3], look.thumbnail))
    watched = state.watch._replace(sight=expose(state.watch.sight, regain), usual=expose(state.watch.usual, regain))
    watched, replaced = watch.observe(watched, view.small, thumbnail, view.seen, state.waited, config)
    plate, kept, lesson = memory.learn(
        state.memory, jnp.concatenate([colours, look.plate[3:]]), thumbnail, view, replaced
    )
    look = Look.of(plate, look.sharp)
    if look.sharp is not None:
        learnt = when(~moves, lambda x: sharp.learn(x, sight.frame, gain, regain, lesson, state.lessons), look.sharp)
        look = when(moves, lambda x: _without_detail(x, sight), look._replace(sharp=learnt))
    served = jnp.maximum(state.served * jnp.exp(-state.waited / _SERVICE_SECONDS), JUST_TAKEN) * (state.served > 0)
    return state._replace(
        look=look,
        served=served.at[state.place].add(state.waited),
        memory=kept,
        watch=watched,
        waited=jnp.float32(0),
        lessons=state.lessons + 1,
    )
