"""When something that differs from the plate becomes background: at once if it is a ghost, else if it lasts."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jbgs.fast.colour import opponent
from jbgs.fast.decision import Plane
from jbgs.fast.scene import Small, Survey
from jbgs.ops.branch import when
from jbgs.ops.fusion import joined
from jbgs.ops.resample import blur, gradient, resize
from jbgs.ops.windows import local_max

Cells = Float[Array, "rows columns"]
_STEADY, _NOISE = 0.12, 0.012
"""Two sights are the same if they differ by less than this share of their difference from the plate, plus the noise."""
_JITTER = 0.2
"""In cells. An edge may also have moved by this much."""
_USUAL = 0.03
"""Within this of what it usually shows, a cell adds to its support."""
_SURE = 6.0
"""No pixel counts for more logits than this, for a ghost or against one."""
_REACH = 2.5
"""In cells. The decider may take a part of an object for a ghost, so the surroundings have a say."""
_PASSING = 0.6
"""The say of what moves, which may be the very thing that left the ghost."""
_LEAD, _PROVEN_LEAD, _PROVEN_SECONDS = 1.0, 3.0, 0.7
"""The logits by which a ghost must be likelier than an object: in a new plate, and in one that has held so long."""
_DOUBT, _MOST_DOUBT = 2.5, 9.0
"""The logits that a ghost gains for each factor of e by which the new sight has outlasted the plate's. The most is
divided by one more than the seconds for which the plate has held, so a sure object outlasts any but a brief glimpse."""
_OUTLINE, _PLAIN = 18.0, 0.25
"""The logits for each unit by which an outline plainly has one owner. Against a proven plate, it takes twice that."""
_LEAST_WAIT, _MOST_WAIT = 0.13, 1.0
"""The seconds for which a ghost must stand. In between, it is a tenth of the time for which the plate has held."""


class Marks(NamedTuple):
    """What was made of one frame, for each cell of the coarse size."""

    objects: Cells
    """The share that shows an object."""
    ghosts: Cells
    """The share in which the plate seems to hold an object that the frame lacks."""
    lead: Cells
    """The logits by which a ghost is likelier than an object, times the share that is either."""
    specks: Cells
    """1 near what is marked at the frame's own size, which the working size may have missed."""


def marks(logits: tuple[Plane, Plane], known: Bool[Array, "height width"], specks: Cells) -> Marks:
    """From the decider's logits, where the plate is `known`."""
    objects, ghosts = logits
    either, lead = (
        known * jnp.clip(0.5 + jnp.maximum(objects, ghosts) / 2, 0, 1),
        jnp.clip(ghosts - objects, -_SURE, _SURE),
    )
    planes = joined(*((either * x)[None] for x in (lead <= 0, lead > 0, lead)))
    return Marks._make([*resize(planes, (specks.shape[0], specks.shape[1])), specks])


class Watch(NamedTuple):
    """What each cell has shown lately. Times are in seconds."""

    sight: Small
    """What it has shown since it last changed, under the plate's exposure."""
    still: Cells
    """For how long it has shown that, while marked."""
    held: Cells
    """For how much longer it has been marked than clear."""
    usual: Small
    """What it has shown for longest while it was not marked."""
    support: Cells
    """For how much longer it has shown that than anything else."""
    lead: Cells
    """The mean of the marks' `lead` while it has been still."""


def fresh(plate: Small, support: float | Array) -> Watch:
    """Of a plate that has held for so many seconds."""
    zeros = jnp.zeros(plate.shape[1:], jnp.float32)
    return Watch(plate, zeros, zeros, plate, zeros + support, zeros)


def _outline_owner(small: Small, plate: Small, either: Cells, stands: Bool[Array, "rows columns"] | bool) -> Cells:
    """From -1, where the outline of what stands is an edge of the picture alone, to 1 for the plate alone."""
    outline = stands & (local_max(either, 1) > 0.5) & (local_max(-either, 1) > -0.2)
    down, across = gradient(jnp.stack([small, plate]))
    new, old = jnp.sqrt((down**2 + across**2).sum(axis=1)) * outline[None]
    lead, total = blur(jnp.stack([old - new, old + new]), 1.5 * _REACH)
    return lead / (total + 0.002)


def foreground(logits: tuple[Plane, Plane], small: Small, plate: Small) -> Plane:
    """The logits of an object. A ghost counts as one if its outline is plainly the picture's.

    The decider judges whose an outline is by brightness alone, and this looks at the colours too.
    """
    objects, ghosts = logits

    def with_false_ghosts(objects: Plane) -> Plane:
        either = jnp.maximum(objects, ghosts)
        owner = _outline_owner(small, plate, resize(jnp.float32(either > 0), (small.shape[1], small.shape[2])), True)
        return jnp.where(resize(owner, (either.shape[0], either.shape[1])) < -_PLAIN, either, objects)

    return when((ghosts > 0).any(), with_false_ghosts, objects)


def _ghosts(watch: Watch, small: Small, plate: Small, seen: Marks) -> Bool[Array, "rows columns"]:
    """The decider's word is weighed with that of time, and with that of the outline where it is plain."""
    stands = watch.still > jnp.clip(watch.support / 10, _LEAST_WAIT, _MOST_WAIT)
    say, proven = jnp.where(stands, 1, _PASSING), jnp.minimum(watch.support / _PROVEN_SECONDS, 1)
    # Asked about every frame, the decider sooner or later takes someone who stands for a ghost.
    lead = seen.lead + proven * (watch.lead - seen.lead)
    lead, marked = blur(jnp.stack([say * lead, say * (seen.objects + seen.ghosts)]), _REACH)
    outlasting = jnp.log((watch.still + 1e-3) / (watch.support + 0.2))
    doubt = jnp.clip(_DOUBT * outlasting, 0, _MOST_DOUBT / (1 + watch.support))
    owner = _outline_owner(small, plate, seen.objects + seen.ghosts, stands)
    doubt += _OUTLINE * (owner - jnp.clip(owner, -_PLAIN, _PLAIN * (1 + proven)))
    return stands & (lead > (_LEAD + (_PROVEN_LEAD - _LEAD) * proven - doubt) * marked + 1e-3)


def _returns(watch: Watch, looks_usual: Bool[Array, "rows columns"], difference: Cells) -> Bool[Array, "rows columns"]:
    """Where the usual sight is back, since what had got into the plate has left."""
    stands = watch.still > _LEAST_WAIT
    is_back = stands & looks_usual
    back, standing = blur(jnp.stack([is_back * difference, stands * difference]), _REACH / 2)
    return is_back & (back > standing / 2)


def observe(
    watch: Watch, small: Small, plate: Small, seen: Marks, seconds: Float[Array, ""], config: Survey
) -> tuple[Watch, Bool[Array, "rows columns"]]:
    """Take in a picture that came so long after the last. Also says where it is to replace the plate."""
    is_marked = local_max(seen.objects + seen.ghosts + seen.specks, 1) > 0.25
    stray, difference, oddness = (jnp.abs(small - x).max(axis=0) for x in (watch.sight, plate, watch.usual))
    down, across = gradient(opponent(plate)[0])
    tolerance = _STEADY * difference + _NOISE + _JITTER * jnp.hypot(down, across)
    is_steady, is_usual = stray < tolerance, oddness < _USUAL
    support = jnp.minimum(watch.support + jnp.where(is_usual, seconds, -seconds) * ~is_marked, config.lasting)
    past = jnp.minimum(watch.still, _MOST_WAIT)
    watch = Watch(
        jnp.where(is_steady[None], watch.sight + (small - watch.sight) / 4, small),
        jnp.where(is_steady & is_marked, watch.still + seconds, 0),
        jax.nn.relu(watch.held + jnp.where(is_marked, seconds, -seconds)),
        watch.usual + jnp.select([support < 0, is_usual & ~is_marked], [1, 0.1], 0)[None] * (small - watch.usual),
        jnp.abs(support),
        seen.lead + is_steady * (watch.lead - seen.lead) * past / (past + seconds + 1e-6),
    )
    replaced = (watch.still > config.lasting) | (watch.held > 2 * config.lasting)
    if config.cleaning:
        replaced |= _ghosts(watch, small, plate, seen) | _returns(watch, oddness < tolerance, difference)
    return watch._replace(still=watch.still * ~replaced, held=watch.held * ~replaced), replaced
