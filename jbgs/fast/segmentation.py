"""One frame and a scene in; its background, noise, score and mask out."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Shaped

from jbgs.fast import decider, decision, detail
from jbgs.fast.decision import NOTHING, Decision
from jbgs.fast.expectation import RIM, Expectation, expected, relit
from jbgs.fast.focus import focused
from jbgs.fast.outages import is_elsewhere, is_outage
from jbgs.fast.reference import for_still_camera
from jbgs.fast.scene import Scene, Survey, coarse, working_picture
from jbgs.fast.warped import for_moving_camera
from jbgs.ops.branch import when
from jbgs.ops.pixels import to_unit
from jbgs.ops.resample import resize
from jbgs.ops.windows import local_max

_THOROUGH = detail.Scrutiny()


def _enlarged(background: Array, coarse_part: Array, fine: Array, share: Array) -> Float[Array, "height width 3"]:
    """`background` at the size of `fine`, with a share of the detail that `fine` has beyond `coarse_part`."""
    size = fine.shape[0], fine.shape[1]
    smooth = jnp.moveaxis(resize(background - share[None] * coarse_part, size), 0, -1)
    return jnp.clip(smooth + resize(share, size)[..., None] * to_unit(fine), 0, 1)


def conclude(
    scene: Scene,
    frame: Shaped[Array, "height width 3"],
    picture: Float[Array, "3 rows columns"],
    expectation: Expectation,
    logits: Float[Array, "rows columns"],
    is_live: Bool[Array, ""],
    config: Decision,
    scrutiny: detail.Scrutiny = _THOROUGH,
) -> tuple[Array, ...]:
    """The fields of `Segmentation` at the frame's size, from the logits of its picture at the working size."""
    size, (prior, known, *_) = (frame.shape[0], frame.shape[1]), expectation
    # What touches the rim of a moving camera's picture goes on into it.
    logits = when(~known.all(), lambda x: jnp.where(known, x, local_max(x, RIM)), jnp.where(known, logits, NOTHING))
    biased = jnp.where(is_live, logits + decision.bias(config), 5 * NOTHING)
    cleaned = decision.cleaned_up(biased, config)
    is_background = (logits < -2).astype(jnp.float32)
    if sharp := scene.sharp:
        if scene.views is None:
            reference = for_still_camera(scene, sharp, frame, expectation)
        else:
            reference = for_moving_camera(scene, sharp, frame, picture, expectation, known & (logits < 0))
        raw, cleaned = detail.sharpen(frame, picture, expectation, reference, biased, cleaned, config, scrutiny)
        background, share = relit(picture, reference.expected, logits), jnp.maximum(reference.known, is_background)
        background = _enlarged(background, reference.reduced, reference.whole, share)
    elif logits.shape != size:
        raw, cleaned = resize(biased, size), resize(cleaned, size)
        background = _enlarged(relit(picture, prior[:3], logits), picture, frame, is_background)
    else:
        raw, background = biased, jnp.moveaxis(relit(picture, prior[:3], logits), 0, -1)
    return background, resize(prior[3], size), decision.score(raw), cleaned > 0, expectation.look


def segment_frame(
    scene: Scene, frame: Shaped[Array, "height width 3"], survey: Survey, config: Decision
) -> tuple[Array, ...]:
    """The fields of `Segmentation` for one frame."""
    picture = working_picture(frame, survey)
    small = resize(picture, coarse((picture.shape[1], picture.shape[2])))
    expectation = expected(scene, picture, small, survey)
    is_live = ~is_outage(picture, small, expectation.small, expectation.gain, scene.frozen)
    is_live &= ~is_elsewhere(small, expectation.small, expectation.gain)
    logits = focused(decider.foreground, picture, expectation.prior, (frame.shape[0], frame.shape[1]), config)
    return conclude(scene, frame, picture, expectation, logits, is_live, config)
