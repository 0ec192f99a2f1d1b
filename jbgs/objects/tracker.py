"""Following objects from mask to mask, as a causal stream."""

import collections
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Bool
from numpy.typing import ArrayLike

from jbgs.errors import InputError
from jbgs.objects.blobs import CRUMB, Blobs, Runs, find_blobs, joined
from jbgs.objects.clutter import Clutter
from jbgs.objects.matching import TRACK, Choice, Tracks, candidates, expected_shift, match, reunite
from jbgs.objects.rules import DEFAULT, Clock, Rules
from jbgs.objects.splitting import split

_MOST_SIGHTINGS = 12
"""No object needs more to be believed, which bounds the delay at any frame rate."""
_LEAST_SIGHTINGS, _LARGE, _LARGE_IN_RAIN = 5, 0.005, 0.03
"""Fewer cannot tell an object from rain, however low the frame rate, unless it covers such a share of the frame."""
_SURE, _MOST_EVIDENCE = 15.0, 7.5
"""The log odds that make a track an object, and the most that one sighting adds."""
_SPECK = 0.1
"""A crumb that has had less than this share of the area of the largest object present must move to count as one."""
_DEBRIS_SECONDS, _SENIORITY = 1, 4
"""A blob must last this long beside an object that is much larger, or so many times as old. A mask may drop the root of
a tail, or show a shadow or a reflection, for a while."""
_DWINDLED = 0.5
"""That time begins anew if it shrinks to this share of its area, as those do."""
_APART = 0.65
"""Two blobs are clear of each other if their centres are this share of their summed sizes apart."""
_GAIN, _SHARED_GAIN = 0.5, 0.35
"""How quickly velocity and area follow what is seen. A position inside a shared blob is less sure."""
_SHAPE_GAIN = 0.2
"""The shape follows more slowly, since an animal bends for a moment when it turns."""
_SHADOW = 127
"""OpenCV's subtractors mark shadows with this grey."""


class Object(NamedTuple):
    """One object in one frame. Pixels count from 0, from the top left."""

    id: int
    """Its identity, from 1 in the order of appearance."""
    x: float
    """The column of its centroid."""
    y: float
    """The row of its centroid."""
    left: int
    """The first column of its box."""
    top: int
    """The first row of its box."""
    width: int
    """The width of its box."""
    height: int
    """The height of its box."""
    area: int
    """Its number of pixels. Where objects overlap, a pixel counts for each."""


class Moment(NamedTuple):
    """What one frame holds."""

    frame: int
    """Its number, from 1."""
    seconds: float | None
    """Its time, if that is known."""
    objects: tuple[Object, ...]
    """The objects that are seen in it, by identity."""
    ended: tuple[int, ...] = ()
    """The identities that are given up here, and will not be seen again."""


def as_mask(mask: ArrayLike) -> Bool[np.ndarray, "height width"]:
    mask = np.asarray(mask)
    if mask.ndim != 2 or mask.dtype.kind not in "buif":
        raise InputError(f"A mask must hold numbers in the shape (height, width), not {mask.dtype} in {mask.shape}")
    if mask.dtype == np.uint8 and mask.max(initial=0) >= _SHADOW:
        return mask > _SHADOW
    return mask if mask.dtype == bool else mask > 0.5


def _objects(ids: Iterable[int], blobs: Blobs) -> tuple[Object, ...]:
    rows = zip(ids, blobs["centre"].tolist(), blobs["box"].tolist(), blobs["area"].tolist(), strict=True)
    return tuple(sorted(Object._make((id, *centre, *box, int(area))) for id, centre, box, area in rows if id))


def find_objects(mask: ArrayLike, min_area: float = 1) -> tuple[Object, ...]:
    """The objects of a single mask, numbered from the top: its connected pieces, each with the crumbs around it."""
    blobs = find_blobs(as_mask(mask), min_area)[1]
    return _objects(range(1, len(blobs) + 1), blobs)


class Tracker:
    """Takes one mask at a time, and returns each frame's objects `delay` frames later. Its memory stays flat.

    Args:
        rate: frames a second. Without it, 25 are assumed, and frames have no times unless `step` is given them.
        rules: what counts as an object.
    """

    delay: int
    """How many frames it holds back, to tell new objects from flicker. It is at most 24."""

    def __init__(self, rate: float | None = None, rules: Rules = DEFAULT) -> None:
        self._rate, self._rules, self._clock = rate, rules, Clock(rate)
        self._needed_if_large = min(max(self._clock.ticks(rules.min_seconds), 1), _MOST_SIGHTINGS)
        self._needed = max(self._needed_if_large, _LEAST_SIGHTINGS) if rules.min_seconds else 1
        self._patience = self._clock.ticks(rules.max_gap)
        self.delay = 2 * self._needed
        self._tracks = np.zeros(0, TRACK)
        self._serials = self._ids = 0
        self._held: collections.deque[tuple[Moment, np.ndarray, Blobs]] = collections.deque()
        self._id_by_serial: dict[int, int] = {}

    def step(self, mask: ArrayLike, frame: int | None = None, seconds: float | None = None) -> list[Moment]:
        """Take the next mask, and return the frames that are now settled. Give `frame` if some were skipped."""
        mask, frame = as_mask(mask), self._clock.frame + 1 if frame is None else frame
        if not self._clock.frame:
            self._shape, self._clutter = mask.shape, Clutter(mask.size)
        if mask.shape != self._shape:
            raise InputError(f"frame {frame}: the mask has the shape {mask.shape}, but the first had {self._shape}")
        if seconds is None and self._rate:
            seconds = (frame - 1) / self._rate
        passed = self._clock.advance(frame, seconds)
        ended = self._age(passed) if len(self._tracks) else ()
        runs, blobs = find_blobs(mask, self._rules.min_area)
        self._clutter.add(self._follow(runs, blobs, passed)["area"] if len(blobs) else blobs["area"])
        # An object that adds nothing to a blob for long keeps its identity, but cannot be said to be seen.
        seen = self._tracks[(self._tracks["unseen"] == 0) & (self._tracks["hidden"] <= self.delay)]
        self._held.append((Moment(frame, seconds, (), ended), seen["serial"], seen["last"]))
        return [self._release()] if len(self._held) > self.delay else []

    def finish(self) -> list[Moment]:
        """The frames that are still held back, once the masks have ended."""
        return [self._release() for _ in range(len(self._held))]

    def _release(self) -> Moment:
        moment, serials, blobs = self._held.popleft()
        objects = _objects((self._id_by_serial.get(serial, 0) for serial in serials.tolist()), blobs)
        if moment.ended:
            self._id_by_serial = {serial: id for serial, id in self._id_by_serial.items() if id not in moment.ended}
        return moment._replace(objects=objects)

    def _age(self, passed: int) -> tuple[int, ...]:
        """Give up the tracks that have been away for too long. Returns their identities."""
        tracks = self._tracks
        tracks["unseen"] += passed
        patience = np.where(
            tracks["id"], self._patience, tracks["sightings"].clip(0, min(self._needed, self._patience))
        )
        is_over = (np.maximum(tracks["unseen"] - 1, tracks["hidden"]) > patience) | (tracks["evidence"] < 0)
        self._tracks = tracks[~is_over]
        return tuple(id for id in tracks["id"][is_over].tolist() if id)

    def _follow(self, runs: Runs, blobs: Blobs, passed: int) -> Blobs:
        """Returns the blobs that continue no track."""
        choice = np.full(len(self._tracks), -1)
        if len(choice):
            pairs = candidates(self._tracks, runs, blobs, self._clutter)
            choice = match(self._tracks, blobs, pairs, self._tracks["unseen"] == passed)
            whole = reunite(self._tracks, blobs, pairs, choice)
            if not (is_kept := whole == np.arange(len(blobs))).all():
                choice = np.where((choice >= 0) & is_kept[choice], is_kept.cumsum()[choice] - 1, -1)
                runs, blobs = joined(runs, whole)
        owners = np.bincount(choice[choice >= 0], minlength=len(blobs))
        if owners.any():
            self._update(runs, blobs, choice, owners)
        if len(new := blobs[owners == 0]):
            self._begin(new)
        if not self._tracks["id"].all():
            self._confirm()
        return new

    def _update(self, runs: Runs, blobs: Blobs, choice: Choice, owners: np.ndarray) -> None:
        is_seen = choice >= 0
        tracks, choice = self._tracks[is_seen], choice[is_seen]
        seen, is_alone = blobs[choice], owners[choice] == 1
        expected, is_hidden = tracks["last"]["centre"] + expected_shift(tracks), np.zeros(len(tracks), bool)
        for blob in np.flatnonzero(owners > 1):
            members = np.flatnonzero(choice == blob)
            areas, axes, last = tracks["area"][members], tracks["axes"][members], tracks["last"]["spread"][members]
            seen[members] = split(runs.where(runs.label == blob), expected[members], axes, last)
            is_hidden[members[areas.argmin()]] = _is_hidden(blobs["area"][blob], areas, seen["area"][members])
        surprise = seen["centre"] - expected
        if not tracks["id"].all():
            self._weigh(tracks, seen, surprise, blobs)
        if not tracks["was_apart"].all():
            tracks["was_apart"] |= _are_apart(blobs)[choice]
        gain = np.maximum(np.where(is_alone, _GAIN, _SHARED_GAIN), 1 / tracks["sightings"])
        tracks["velocity"] += (gain / tracks["unseen"])[:, None] * surprise
        self._learn_shapes(tracks, seen, is_alone)
        # One swollen mask does not show that a hidden object is still there.
        change = np.where(is_hidden, tracks["unseen"], -2)
        hidden = tracks["hidden"] + change
        tracks["hidden"] = ~is_alone * hidden.clip(0)
        tracks["least_area"] = np.minimum(tracks["least_area"], seen["area"])
        tracks["steady"] = (seen["area"] > _DWINDLED * tracks["full_area"]) * tracks["steady"] + 1
        tracks["last"], tracks["unseen"] = seen, 0
        tracks["sightings"] += 1
        self._tracks[is_seen] = tracks

    def _learn_shapes(self, tracks: Tracks, seen: Blobs, is_alone: Bool[np.ndarray, " track"]) -> None:
        tracks["area"] += is_alone * _GAIN * (seen["area"] - tracks["area"])
        gain = is_alone * (1 / tracks["sightings"]).clip(_SHAPE_GAIN)
        tracks["axes"] += gain[:, None] * (np.linalg.eigvalsh(seen["spread"]) - tracks["axes"])
        fading = 0.5 ** (tracks["unseen"] / (self._patience + 1))
        for full, now in (tracks["full_area"], seen["area"]), (tracks["full_size"], seen["size"]):
            full[is_alone] = np.maximum(fading * full, now)[is_alone]

    def _weigh(self, tracks: Tracks, seen: Blobs, surprise: np.ndarray, blobs: Blobs) -> None:
        """Add to each new track's evidence how unlikely it is that its blob lies so near by chance."""
        chance = self._clutter.chance(seen["area"], np.hypot(*surprise.T), blobs["area"])
        # Less 2 for each tick, so that chance sightings lose evidence on average.
        evidence = np.minimum(-np.log(chance + 1e-9) - 2 * tracks["unseen"], _MOST_EVIDENCE)
        # A second sighting cannot be foreseen, and so loses none.
        evidence = np.where(tracks["sightings"] > 1, evidence, np.maximum(evidence, 0))
        tracks["evidence"] += np.where(tracks["id"], 0, evidence)

    def _begin(self, blobs: Blobs) -> None:
        new = np.zeros(len(blobs), TRACK)
        new["last"], new["area"], new["origin"], new["sightings"] = blobs, blobs["area"], blobs["centre"], 1
        new["full_area"], new["least_area"], new["full_size"] = blobs["area"], blobs["area"], blobs["size"]
        new["axes"] = np.linalg.eigvalsh(blobs["spread"])
        new["serial"] = self._serials + np.arange(len(new))
        self._tracks, self._serials = np.concatenate([self._tracks, new]), self._serials + len(new)

    def _confirm(self) -> None:
        tracks = self._tracks
        large = (_LARGE_IN_RAIN if self._clutter.is_busy else _LARGE) * math.prod(self._shape)
        needed = np.where(tracks["area"] > large, self._needed_if_large, self._needed)
        sure = np.minimum(_SURE, (needed - 1) * _MOST_EVIDENCE / 2)
        is_ready = (tracks["id"] == 0) & (tracks["sightings"] >= needed) & (tracks["evidence"] >= sure)
        if not is_ready.any():
            return
        ready = np.flatnonzero(is_ready)
        is_young = tracks["steady"][ready] < _DEBRIS_SECONDS * self._clock.rate
        for i in ready[~_are_debris(tracks[ready], is_young, tracks[is_ready | (tracks["id"] > 0)])]:
            self._ids += 1
            tracks["id"][i] = self._id_by_serial[int(tracks["serial"][i])] = self._ids


def _are_debris(new: Tracks, is_young: Bool[np.ndarray, " track"], objects: Tracks) -> np.ndarray:
    """Whether each is a speck that stays in its place, or is young and may belong to an object beside it."""
    place, largest = new["last"]["centre"], objects[objects["full_area"].argmax()]
    has_moved = np.hypot(*(place - new["origin"]).T) > np.minimum(largest["full_size"] / 2, 8 + new["full_size"])
    distance = scipy.spatial.distance.cdist(place, objects["last"]["centre"])
    is_lesser = new["area"][:, None] < CRUMB * objects["full_area"]
    is_lesser |= _SENIORITY * new["sightings"][:, None] < objects["sightings"]
    may_belong = (is_lesser & (distance < 2 * objects["full_size"])).any(axis=1)
    # What sways in place, such as a leaf, waxes and wanes in the mask.
    is_speck = (new["least_area"] < _SPECK * largest["full_area"]) & (new["area"] < CRUMB * largest["full_area"])
    return (is_young & may_belong) | (is_speck & ~has_moved)


def _is_hidden(area: float, usual: np.ndarray, parts: np.ndarray) -> bool:
    """Whether the smallest of the objects in a blob adds next to nothing to it, and so may be gone."""
    least = usual.argmin()
    # A crumb is less than the others' areas vary, so it is judged by their parts of this very blob.
    others = parts if usual[least] < CRUMB * area else usual
    return bool(area - (others.sum() - others[least]) < 0.25 * usual[least])


def _are_apart(blobs: Blobs) -> Bool[np.ndarray, " blob"]:
    if len(blobs) == 1:
        return np.ones(1, bool)
    distance, nearest = (x[:, 1] for x in scipy.spatial.KDTree(blobs["centre"]).query(blobs["centre"], 2))
    return distance > _APART * (blobs["size"] + blobs["size"][nearest])


def track(masks: Iterable[ArrayLike], rate: float | None = None, rules: Rules = DEFAULT) -> Iterator[Moment]:
    """A `Moment` for each mask. It reads only a few masks ahead, so they may come from a stream of any length.

    Args:
        masks: each is (height, width), and true or white on the foreground.
        rate: frames a second. Without it, 25 are assumed, and frames have no times.
        rules: what counts as an object.
    """
    tracker = Tracker(rate, rules)
    yield from itertools.chain.from_iterable(map(tracker.step, masks))
    yield from tracker.finish()
