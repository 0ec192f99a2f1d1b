"""Which frames show the background at each place: time as evidence.

The commonest colour is not enough, since someone may stand still for most of a video. So a frame's vote counts
for more where the picture is steady in time, where fine detail recurs, and where the outline of its difference
from the current guess is an edge of the guess, which means that the guess holds the object.
"""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jbgs.fast.colour import dimness, expose, exposure_gain, opponent
from jbgs.ops.fusion import unfused
from jbgs.ops.order import quantile
from jbgs.ops.resample import blur, gradient
from jbgs.ops.windows import beyond_neighbours
from jbgs.settings import settings, static

Stack = Float[Array, "frame 3 rows columns"]
Votes = Float[Array, "frame rows columns"]
Guess = Float[Array, "1 3 rows columns"]
Cues = tuple[Array, ...]


@settings(tag="fast.voting")
class Voting:
    """How much each kind of evidence counts in a vote."""

    steadiness: float = 0.8
    """The share of a vote that is lost where the picture changes from one frame to the next."""
    detail: float = 6.0
    """How much more recurring detail counts than flat colour, which can agree by chance."""
    outlines: float = 5.0
    """The log of the factor by which a clear outline multiplies or divides a vote."""
    rough: float = 0.7
    """The worth of agreement within a pixel's usual change, beside exact agreement."""
    span: float = 0.25
    """The share of the video that two frames must be apart for their agreement to count in full."""
    rounds: int = static(default=4)
    """How often the guess is made anew from the votes."""


def _describe(images: Array) -> Cues:
    """Luma, chroma, and luma's gradient."""
    luma, u, v = opponent(images)
    return luma, 2 * u, 2 * v, *gradient(2 * luma)


def _squares(differences: list[Array]) -> Array:
    return functools.reduce(jnp.add, (x**2 for x in differences))


def _within(differences: list[Array], tolerance: Array) -> Array:
    """1 for no difference, and a half at a distance of `tolerance`."""
    return 1 / (1 + (_squares(differences) / tolerance**2) ** 2)


def _agreement(a: Cues, b: Cues, tolerance: Array) -> Array:
    return _within([x - y for x, y in zip(a, b, strict=True)], tolerance)


def _commonest(stack: Stack, votes: Votes, seen: Votes, tolerance: Array, flicker: Array, config: Voting) -> Guess:
    """For each pixel, the mean around the frame that most others agree with in its neighbourhood."""
    cues, is_used = unfused(_describe, stack), seen.max(axis=(1, 2)) > 0.5
    times = jnp.cumsum(is_used, dtype=jnp.float32) / is_used.sum(dtype=jnp.float32)

    def agreement(other: Cues) -> Votes:
        """Exact agreement counts most, but water or leaves only ever agree roughly."""
        return _agreement(cues, other, tolerance) + config.rough * _agreement(cues, other, flicker)

    def count(support: Votes, voter: tuple[Cues, Array, Array]) -> tuple[Votes, None]:
        cue, weight, time = voter
        # A passing object agrees with itself too, but only for a while.
        apart = jnp.minimum(jnp.abs(times - time) / config.span, 1)[:, None, None]
        return support + apart * weight[None] * agreement(tuple(x[None] for x in cue)), None

    support = jax.lax.scan(count, jnp.zeros_like(votes), (cues, votes, times))[0]
    support *= 1 + config.detail * jnp.minimum(jnp.sqrt(_squares(list(cues[3:]))) / (2 * tolerance), 1)
    best = (seen * blur(jnp.sqrt(support * seen + 1e-6), 1.5)).argmax(axis=0)
    chosen = tuple(jnp.take_along_axis(x, best[None], axis=0) for x in cues)
    weights = (votes * agreement(chosen) ** 2)[:, None] + 1e-20
    return ((weights * stack).sum(axis=0) / weights.sum(axis=0))[None]


def _uncovered(colours: Cues, guess: Cues, differs: Votes) -> Votes:
    """From -1, where a frame's difference is an object in the frame, to 1, where it is one in the guess."""
    region = jax.nn.sigmoid(12 * (blur(differs, 0.7) - 0.6))
    down, across = gradient(region)
    images, guesses = jnp.stack(colours), jnp.stack(guess)
    change = blur((images - guesses) * differs[None], 1.5)
    change /= jnp.sqrt(_squares(list(change)))[None] + 1e-3

    def step_at_outline(images: Array) -> Array:
        """How much the image steps by the region's own difference. Mere texture averages out."""
        slopes = gradient(images)
        return functools.reduce(jnp.add, (slopes[0] * down[None] + slopes[1] * across[None]) * change)

    in_frame, in_guess = step_at_outline(images), -step_at_outline(guesses)
    step = jnp.maximum(in_frame + in_guess, 0)
    sums = jnp.stack([jnp.clip(in_guess - in_frame, -step, step), step + 0.0005 * region])
    # The outline's verdict spreads through its own region only. Overturning the guess takes a margin.
    sums = jax.lax.fori_loop(0, 4, lambda _, sums: blur(sums * region[None], 6.0), blur(sums, 1.0))
    verdict = sums[0] / (sums[1] + 1e-12) / 0.3
    return differs * (jnp.clip(verdict - 1, 0, 1) + jnp.clip(verdict, -1, 0))


def vote(frames: Stack, seen: Votes, config: Voting) -> tuple[Float[Array, "frame 3 1 1"], Votes]:
    """Each frame's exposure, and where it shows the background, from 0 to 1.

    The frames are small and in order of time. `seen` is 1 where a frame covers the scene, and else near 0.
    """
    change = jnp.sqrt(_squares([jnp.diff(x, axis=0) for x in unfused(_describe, frames)]))
    least, usual = blur(
        jax.vmap(lambda q: quantile(change, q, seen[1:] * seen[:-1], bits=8))(jnp.array([0.05, 0.5], frames.dtype)), 1.0
    )
    tolerance, flicker = 0.006 + 0.75 * least[None], 0.006 + jnp.minimum(1.5 * usual[None], 0.2)
    loose = 0.03 * dimness((frames * seen[:, None]).sum(axis=0) / seen.sum(axis=0)[None]) + 3 * tolerance
    calm = blur(_within([change], tolerance), 1.0)
    steady = (jnp.concatenate([calm[:1], calm]) + jnp.concatenate([calm, calm[-1:]])) / 2
    plain_votes = seen * (1 - config.steadiness * (1 - steady))
    # Only what is steady can be a background that was hidden.
    credible = jnp.minimum(2.2 * blur(steady, 2.5), 1) ** 2

    def improve(_: int, state: tuple[Array, Votes, Guess]) -> tuple[Array, Votes, Guess]:
        gains, votes, _guess = state
        guess = _commonest(expose(frames, 1 / gains), votes, seen, tolerance, flicker, config)
        gains = jax.vmap(exposure_gain, (0, None))(frames, guess[0])
        colours, guessed = (
            unfused(lambda x: _describe(x)[:3], expose(frames, 1 / gains)),
            _describe(guess)[:3],
        )
        verdict = _uncovered(colours, guessed, seen * (1 - _agreement(colours, guessed, loose)))
        return gains, plain_votes * jnp.exp(config.outlines * jnp.minimum(verdict, verdict * credible)), guess

    start = jnp.ones((len(frames), 3, 1, 1), frames.dtype), plain_votes, frames[:1]
    gains, _, guess = jax.lax.fori_loop(0, config.rounds, improve, start)
    colours, guessed = jnp.stack(_describe(expose(frames, 1 / gains))[:3]), jnp.stack(_describe(guess)[:3])
    # A colour of the neighbourhood is the background's own sway, and counts as noise, unless much else differs.
    foreign = 1 - _within(list(beyond_neighbours(colours, guessed, 1)), loose)
    differs = blur(1 - _within(list(colours - guessed), loose), 2.0)
    clear = jnp.exp(-12 * blur(foreign, 1.5) - 8 * differs**3)
    return gains, clear
