"""One frame of the adaptive form: in a stream, or on the way back through a file that has been seen once."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jbgs.dfs import fixed_share
from jbgs.dfs.adaptive import background, camera, foreground
from jbgs.dfs.adaptive.background import Chances, Keeper
from jbgs.dfs.adaptive.camera import REACH, Camera
from jbgs.dfs.adaptive.config import Adaptive
from jbgs.dfs.adaptive.cues import MODEL_ERROR, Evidence
from jbgs.dfs.adaptive.decider import decide, sharpened
from jbgs.dfs.adaptive.foreground import Tracker
from jbgs.dfs.adaptive.noise import LEAST_LIGHT, STRAY_LIGHT, expected_noise, without_spikes
from jbgs.dfs.dynamics import translate
from jbgs.dfs.estimates import Estimates, Image
from jbgs.ops.fusion import stored
from jbgs.ops.neighbours import neighbours_say
from jbgs.ops.windows import box_mean, dilate

DISAGREEMENT = 4.0
"""Deviations between the backgrounds of the two directions, from which only one of them counts."""
SETTLED = 20
"""The support from which the other direction's foreground counts in full."""
YOUNG = 10
"""A background is young if the other has this many times its support."""
COVERED_WEIGHT = 0.05
"""What a covered pixel still says of the camera and the light, in case all are covered."""
NOTES = 6
Notes = Float[Array, "6 height width"]
"""For the way back: a frame's background, its support, the `_belief` in it, and the foreground's `Trace`."""


class AdaptiveState(NamedTuple):
    """What `Adaptive` carries from one frame to the next."""

    background: fixed_share.State
    """The experts of the background."""
    foreground: fixed_share.State
    """The experts of the foreground."""
    support: Float[Array, "*batch height width"]
    """The number of frames behind each pixel of the background."""
    dissent: Float[Array, "*batch height width"]
    """Grows while that pixel is covered. When it passes the support, the background there starts afresh."""
    steering: Float[Array, "*batch expert 2"]
    """What each expert of the foreground has added to its first motion, in pixels a frame down and to the right."""
    means: Float[Array, "*batch 2 height width"]
    """A quick and a slow running mean of the counts less the background."""
    chances: Float[Array, "*batch 2 height width"]
    """That a pixel showed a change in the last frame, and that such a change was a ghost."""
    camera: Camera
    """The camera's course. Its `motion` is how far the scene moved in the last frame, down and to the right."""


def init(shape: tuple[int, int], config: Adaptive) -> AdaptiveState:
    """No background and no foreground: the first frame sets the background."""
    back = fixed_share.init(jnp.zeros(shape), len(config.background_dynamics))
    fore = foreground.init(shape, len(config.foreground_dynamics))
    support, dissent, chances = jnp.zeros(shape), jnp.zeros(shape), jnp.zeros((2, *shape))
    return AdaptiveState(back, fore.bank, support, dissent, fore.steering, fore.means, chances, camera.init(shape))


def _afresh(bank: fixed_share.State, estimate: Image) -> fixed_share.State:
    experts, *regions = bank.log_weights.shape
    new = fixed_share.init(estimate, experts, tuple(regions))
    return jax.tree.map(lambda new, old: new.astype(old.dtype), new, bank)


def turned(state: AdaptiveState) -> AdaptiveState:
    """The state from which to go back in time. It keeps the estimates, and the experts find their motions again."""
    course = state.camera
    return state._replace(
        background=_afresh(state.background, background.predicted(state.background)),
        foreground=_afresh(state.foreground, foreground.predicted(state.foreground)),
        steering=jnp.zeros_like(state.steering),
        # The first frame of the way back is the one that was seen last, so its phase is where the first step ends.
        camera=course._replace(phase=course.phase + course.velocity, velocity=-course.velocity),
    )


def _shifted(planes: Float[Array, "plane height width"], shift: Float[Array, "2"], reach: int = 0) -> Array:
    def move(planes: Array) -> Array:
        return translate(planes, shift[None].astype(planes.dtype), reach)

    return jax.lax.cond(shift.any(), move, lambda planes: planes, planes)


def _with_camera(state: AdaptiveState, course: Camera) -> AdaptiveState:
    """Move all that lies in the picture along with the scene. What enters has no support.

    The background's experts become one, or the camera would for ever make up for the drift of a wrong leader.
    """
    whole = jnp.rint(state.camera.phase + course.motion - course.phase)

    def move(state: AdaptiveState) -> AdaptiveState:
        origins = (jnp.arange(n) - shift for n, shift in zip(state.support.shape, whole, strict=True))
        rows, columns = ((x >= 0) & (x < len(x)) for x in origins)
        known = jnp.outer(rows, columns)
        on_grid = jnp.stack([background.predicted(state.background), state.support, state.dissent, *state.chances])
        beta, support, dissent, *chances = _shifted(on_grid, whole, REACH)
        fore = state.foreground
        return state._replace(
            background=_afresh(state.background, beta),
            foreground=fore._replace(predictions=_shifted(fore.predictions, course.motion, REACH) * known[None]),
            means=_shifted(state.means, course.motion, REACH) * known[None],
            support=support * known,
            dissent=dissent * known,
            chances=jnp.stack(chances) * known[None],
        )

    return jax.lax.cond(course.motion.any(), move, lambda state: state, state)._replace(camera=course)


def _comparable(state: AdaptiveState, seen: Image) -> Image:
    return seen * jnp.minimum(state.support, 1) * (1 - (1 - COVERED_WEIGHT) * state.chances[0])


def _belief(chances: Chances) -> Image:
    """From 1, where an object before a background speaks for it, to −1, where a ghost speaks against it."""
    return chances[0] * (1 - 2 * chances[1])


class _View(NamedTuple):
    """The background that a frame is compared with."""

    background: Image
    support: Image
    two_sided: Image
    """How far the other direction's foreground holds against it."""


def _combined(own: Image, state: AdaptiveState, notes: Notes) -> tuple[AdaptiveState, Image, _View]:
    """The mean of both directions' backgrounds. Where they disagree, `own` and the state take one of them."""
    (other, theirs, belief), ours = notes[:3], state.support
    rate = (own + other) / 2 + STRAY_LIGHT * own.mean() + LEAST_LIGHT
    variance = rate * (1 / (ours + 1) + 1 / (theirs + 1)) / 3**2 + (MODEL_ERROR * rate / 2) ** 2
    differ = dilate(box_mean(other - own, 1) ** 2 > DISAGREEMENT**2 * variance, background.MARGIN)
    # The way back has seen more. It yields only if it is young, holds a ghost, or misses a well-founded object.
    has_ghost, misses = _belief(state.chances) < jnp.minimum(belief, -1 / 2), belief > 1 / 2 + state.chances[0]
    loses = differ & ((YOUNG * ours < theirs) | has_ghost | (misses & (theirs >= ours)))
    # While the camera is restless, the two may differ only in where they lie.
    loses = stored(loses & (state.camera.alert <= 0))
    mended = jnp.where(loses, other - own, 0)
    on_grid = _shifted(mended[None], -state.camera.phase)
    state = state._replace(
        background=state.background._replace(predictions=state.background.predictions + on_grid),
        support=jnp.where(loses, theirs, ours),
        dissent=jnp.where(loses, 0, state.dissent),
    )
    theirs = jnp.where(differ & ~loses, 0, theirs)
    beta = own + mended + theirs / (ours + theirs + 1e-6) * (other - own - mended)
    return state, own + mended, _View(beta, jnp.maximum(state.support, theirs), jnp.minimum(theirs / SETTLED, 1))


def _aligned(state: AdaptiveState, counts: Image, seen: Image, config: Adaptive) -> tuple[AdaptiveState, Image]:
    """The state at this frame's position and in its light, and the background that it predicts for the frame."""
    beta = background.predicted(state.background)
    counts = jnp.where(seen > 0, without_spikes(counts, beta), beta)
    if config.follow_camera and min(counts.shape) >= camera.LEAST_SIDE:
        course = camera.follow(state.camera, counts, beta, _comparable(state, seen), state.support.max())
        state = _with_camera(state, course)
        state = state._replace(support=jnp.where(camera.was_misled(state.camera), 0, state.support))
        beta = jnp.maximum(_shifted(background.predicted(state.background)[None], state.camera.phase)[0], 0)
    gain = camera.exposure(counts, beta, _comparable(state, seen))
    dimming, back, fore = jnp.minimum(gain, 1), state.background, state.foreground
    state = state._replace(
        background=back._replace(predictions=gain * back.predictions),
        foreground=fore._replace(predictions=dimming * fore.predictions),
        means=dimming * state.means,
        # Frames in dimmer light are worth less, and those of a closed shutter nothing.
        support=state.support / jnp.maximum(gain, 1),
    )
    return state, gain * beta


@jax.jit
def sweep(
    state: AdaptiveState, counts: Image, observed: Image, config: Adaptive, notes: Notes | None = None
) -> tuple[AdaptiveState, Estimates, Notes]:
    """One frame, with the notes that the other direction took of it. Notes of zeros are the same as none."""
    counts, seen = stored((counts, observed * counts.any()))
    state, own = _aligned(state, counts, seen, config)
    view = _View(own, state.support, jnp.zeros_like(own))
    if notes is not None:
        state, own, view = _combined(own, state, notes)
        view = stored(view)
    (beta, support, two_sided), phi, phase = view, foreground.predicted(state.foreground), state.camera.phase
    counts = without_spikes(counts, beta + jnp.maximum(phi, 0))
    noise = expected_noise(beta, support, jnp.where(support.any(), beta.mean(), counts.mean()), config)

    # The background will take this frame in, and so the first frame has no foreground.
    residual = seen * (counts - beta) * support / (support + 1)
    tracker = Tracker(state.foreground, state.steering, state.means)
    tracker, fore = foreground.step(tracker, phi, residual, seen, noise, config)
    trace = jnp.concatenate([fore.filtered[None], tracker.means])
    other = trace if notes is None else trace + two_sided[None] * (notes[3:] - trace)
    residual = jnp.where(seen > 0, residual, fore.filtered)
    evidence = Evidence(residual, trace, other, two_sided, beta, support, noise.variance)
    verdict = decide(evidence)
    ghost = jnp.maximum(verdict.ghost, background.was_lit(beta, verdict.foreground, support))
    chances = stored(jnp.stack([jax.nn.sigmoid(verdict.change) * jnp.minimum(support, 1), ghost]))

    keeper, on_grid = Keeper(state.background, state.support, state.dissent), background.predicted(state.background)
    regridded = on_grid + _shifted((seen * (counts - own))[None], -phase)[0]
    still = background.stillness(tracker.bank, config.foreground_dynamics)
    keeper, back, afresh = background.step(keeper, on_grid, regridded, seen, chances, still, noise, config)
    filtered, predicted = jnp.maximum(_shifted(jnp.stack([back.filtered, back.predicted]), phase), 0)

    shown = filtered if notes is None else jnp.where(notes[1] > 0, beta, filtered)
    phi = jnp.maximum(verdict.foreground + jnp.where(afresh, beta - shown, 0), -shown)
    logits = verdict.change + 2 * jnp.log(config.sensitivity)
    mask = (sharpened(logits + neighbours_say(logits), evidence) > 0) & (support > 1 / 2)
    # What has become background is foreground no longer.
    kept = jnp.where(afresh, 0, 1)[None]
    bank = tracker.bank._replace(predictions=kept * tracker.bank.predictions)
    state = AdaptiveState(keeper.bank, bank, *keeper[1:], tracker.steering, kept * tracker.means, chances, state.camera)
    estimates = Estimates(shown, phi, predicted, fore.predicted, mask, back.weights, fore.weights)
    return (
        state,
        estimates,
        jnp.concatenate([jnp.stack([filtered, keeper.support, _belief(chances)]), trace]),
    )


def step(state: AdaptiveState, counts: Image, observed: Image, config: Adaptive) -> tuple[AdaptiveState, Estimates]:
    """One frame. Where `observed` is 0, and in a frame without any photon, the estimates only move on."""
    return sweep(state, counts, observed, config)[:2]
