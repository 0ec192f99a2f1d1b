"""Sorting a view's frames into looks: lamps on and off, day and infrared, one camera and another."""

import functools
import math

import numpy as np
from jaxtyping import Bool, Float, Int

from jbgs.fast.outages import FLAT, flatness
from jbgs.fast.survey.likeness import Logs, distance, kinship, logs
from jbgs.method import evenly_spaced

SAME_LOOK = 0.1
"""The decider needs no other plate for frames this near to one."""
RELATED = 0.3
"""Pictures whose textures agree this far show the same scene."""
_WIDEST_LOOK = 0.15
_FAR = 0.3
_CANDIDATES = 24
LEAST_FRAMES, _LEAST_SHARE = 4, 0.015
_PASSING_SHARE, _STEADY = 0.2, 0.03


def is_blank(small: Float[np.ndarray, "frame 4 rows columns"]) -> Bool[np.ndarray, " frame"]:
    return flatness(small[:, :3], functools.partial(np.median, axis=-1)) > FLAT


def is_a_look(centre: np.ndarray, members: Logs, share: float, others: list[np.ndarray]) -> bool:
    """Whether frames that agree with each other show a new state of the scene, and not something in front of it."""
    relations = [kinship(centre, other) for other in others]
    is_steady = bool(np.median(distance(members, centre)) < _STEADY)
    if any(agreement > 0.55 for agreement, _ in relations):
        # The decider sees through a passing cloud, whose few frames would make a poor plate.
        return share > _PASSING_SHARE or is_steady
    if any(unchanged > 0.12 for _, unchanged in relations):
        return False
    return is_steady or (share > _PASSING_SHARE and np.median(distance(members[1:], members[:-1])) < 1.5 * _STEADY)


def group_by_look(small: Float[np.ndarray, "frame 4 rows columns"], most: int) -> list[Int[np.ndarray, " _member"]]:
    """The frames of each look, the commonest look first. Frames that are like no look are left out."""
    count, pictures = len(small), logs(small)
    if count < 2 * LEAST_FRAMES:
        return [np.arange(count)]
    from_frame = functools.cache(lambda index: distance(pictures, pictures[index]))
    # Where each frame differs much from the last, as behind leaves or on water, so do the frames of one look.
    radius = np.clip(2.5 * np.median(distance(pictures[1:], pictures[:-1])), SAME_LOOK, _WIDEST_LOOK)
    least = max(LEAST_FRAMES, math.ceil(_LEAST_SHARE * count))
    centres: list[int] = []
    is_free = np.ones(count, bool)
    while len(centres) < most and is_free.sum() >= least:
        free = np.flatnonzero(is_free)
        candidates = free[evenly_spaced(len(free), _CANDIDATES)].tolist()
        centre = max(candidates, key=lambda index: (1 - (from_frame(index)[free] / radius) ** 2).clip(0).sum())
        members = free[from_frame(centre)[free] < radius]
        if centres and len(members) < least:
            break
        others = [pictures[index] for index in centres]
        if not others or is_a_look(pictures[centre], pictures[members], len(members) / count, others):
            centres.append(centre)
        is_free[[centre, *members]] = False
    distances = np.stack([from_frame(centre) for centre in centres])
    nearest = distances.min(axis=0)
    is_stray = (is_blank(small) & (nearest > radius)) | (nearest > max(_FAR, 3 * np.median(nearest)))
    return [np.flatnonzero((distances.argmin(axis=0) == look) & ~is_stray) for look in range(len(centres))]
