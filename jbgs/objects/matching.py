"""Which blob of a new frame continues which track. All distances are in units of the object's own size and speed."""

from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Bool, Float, Int, Shaped

from jbgs.objects.blobs import BLOB, CRUMB, POINTS, Blobs, Runs, gaps
from jbgs.objects.clutter import Clutter

TRACK = np.dtype(
    [
        ("last", BLOB),  # as it was last seen
        ("area", float),  # its usual area when alone
        ("full_area", float),  # its largest of late, which a poor mask does not shrink at once
        ("full_size", float),
        ("least_area", float),  # its smallest so far
        ("axes", float, 2),  # its usual variance across and along its length
        ("velocity", float, 2),  # pixels a tick
        ("unseen", int),  # ticks since it was last seen
        ("hidden", int),  # ticks for which it has added nothing to a blob that it shares
        ("sightings", int),
        ("steady", int),  # its sightings since it last dwindled
        ("evidence", float),  # the log odds that its sightings are no chance line-up of specks
        ("origin", float, 2),
        ("was_apart", bool),  # it has once been clear of all others, and so is no part of one
        ("serial", int),
        ("id", int),  # 0 until it is taken for an object
    ]
)
Tracks = Shaped[np.ndarray, " track"]
Choice = Int[np.ndarray, " track"]
"""Each track's blob, or -1."""
_NEIGHBOURS = 4
_FIRST_REACH = 4
"""How many sizes an object may move while its speed is unknown."""
_MOST_GROWTH = 6
"""A blob that differs from an object's area by a greater factor is something else, such as a flash or a speck."""
_ON = 0.25
"""A track lies on a blob if this share of it does."""
_CUT = 0.15
"""An object can be cut by a gap of this share of its size. Wider gaps part people who came in together."""
_MOST_CHANCE = 0.02
"""An object takes no blob that is more likely than this to be clutter, or it would live on in rain."""
_COST_OF_LOSS, _COST_OF_SHARING = 3.0, 1.2


class Pairs(NamedTuple):
    """The tracks and blobs that could go together."""

    track: Int[np.ndarray, " pair"]
    blob: Int[np.ndarray, " pair"]
    overlap: Float[np.ndarray, " pair"]
    """The share of the track that is expected on the blob."""
    distance: Float[np.ndarray, " pair"]
    """From the track's expected centre to the blob's, as a share of the track's reach."""
    cost: Float[np.ndarray, " pair"]


def expected_shift(tracks: Tracks) -> Float[np.ndarray, "track 2"]:
    return tracks["velocity"] * tracks["unseen"][:, None]


def candidates(tracks: Tracks, runs: Runs, blobs: Blobs, clutter: Clutter) -> Pairs:
    """Each track with the blobs that it is expected on, and with the few nearest."""
    last, shift, count = tracks["last"], expected_shift(tracks), len(blobs)
    centres, offset = last["centre"] + shift, count * np.arange(len(tracks))[:, None]
    under = runs.label_at(last["points"] + shift[:, None])
    hits = (offset + under)[under >= 0]
    near = np.arange(count)
    if count > _NEIGHBOURS:
        near = scipy.spatial.KDTree(blobs["centre"]).query(centres, _NEIGHBOURS)[1]
    pairs, place = np.unique(np.concatenate([hits, (offset + near).ravel()]), return_inverse=True)
    (track, blob), overlap = np.divmod(pairs, count), np.bincount(place[: len(hits)], minlength=len(pairs)) / POINTS

    area, unseen, speed = tracks["area"], tracks["unseen"][track], np.hypot(*tracks["velocity"].T)[track]
    size = np.minimum(tracks["full_size"][track], 2 * blobs["size"][blob])
    # Twice the reach takes in an object that has turned back within a frame, or has stopped where it was lost.
    reach = np.where(tracks["sightings"][track] > 1, size + speed * (unseen + 1) / 2, _FIRST_REACH * size)
    pixels = np.hypot(*(blobs["centre"][blob] - centres[track]).T)
    distance = pixels / reach
    is_sure = (tracks["id"][track] == 0) | (unseen * clutter.chance(blobs["area"][blob], pixels) < _MOST_CHANCE)
    growth = np.log(blobs["area"][blob] / area[track])
    is_on = overlap >= _ON
    together = np.bincount(blob, is_on * (area * (tracks["id"] > 0))[track], count)
    is_explained = blobs["area"][blob] < _MOST_GROWTH * np.maximum(together[blob], area[track])
    possible = (is_on & is_explained) | (is_sure & (distance < 2) & (np.abs(growth) < np.log(_MOST_GROWTH)))
    cost = np.minimum(distance, 2) + 0.5 * np.minimum(np.abs(growth), 2) + 0.5 * (1 - overlap)
    cost += 0.25 * np.log(reach / size)
    return Pairs(track, blob, overlap, distance, np.where(possible, cost, np.inf))


def _assign(choice: Choice, pairs: Pairs, wanting: Bool[np.ndarray, " track"], refusal: np.ndarray, count: int) -> None:
    """Give the wanting tracks a free blob each, at the least cost. To go without costs a track its `refusal`."""
    is_free = np.ones(count + 1, bool)
    is_free[choice] = False
    usable = wanting[pairs.track] & is_free[pairs.blob] & (pairs.cost < refusal[pairs.track])
    track, blob = pairs.track[usable], pairs.blob[usable]
    if not len(track) or max(np.bincount(track).max(), np.bincount(blob).max()) == 1:
        choice[track] = blob
        return
    rivals, row = np.unique(track, return_inverse=True)
    own = np.arange(len(rivals))
    # The solver takes 0 for no edge, and whole numbers keep its comparisons exact.
    costs = 1 + np.round(1000 * np.concatenate([pairs.cost[usable], refusal[rivals]]))
    graph = scipy.sparse.csr_matrix((costs, (np.concatenate([row, own]), np.concatenate([blob, count + own]))))
    rows, columns = scipy.sparse.csgraph.min_weight_full_bipartite_matching(graph)
    choice[rivals[rows]] = np.where(columns < count, columns, -1)


def _share(choice: Choice, tracks: Tracks, blobs: Blobs, pairs: Pairs, is_current: Bool[np.ndarray, " track"]) -> None:
    """Let each object that is left without a blob join one that it has run into."""
    has_blob = choice >= 0
    taken = np.bincount(choice[has_blob], tracks["area"][has_blob], len(blobs))
    spare = blobs["area"] - taken
    has_grown = (spare < blobs["area"])[pairs.blob] & (spare[pairs.blob] > _ON * tracks["area"][pairs.track])
    is_on = pairs.overlap >= _ON
    # Two of these three signs suffice, since a thin object that darts can miss its expected place.
    is_likely = np.sum([is_current[pairs.track], is_on, has_grown], axis=0) >= 2
    is_wanting = (choice < 0) & (tracks["id"] > 0) & tracks["was_apart"]
    guests = np.flatnonzero(is_wanting[pairs.track] & is_likely & (is_on | (pairs.distance < 1)))
    guests = guests[np.argsort(pairs.cost[guests] - 2 * pairs.overlap[guests])]
    guests = guests[np.isfinite(pairs.cost[guests])]
    track, best = np.unique(pairs.track[guests], return_index=True)
    choice[track] = pairs.blob[guests[best]]


def match(tracks: Tracks, blobs: Blobs, pairs: Pairs, is_current: Bool[np.ndarray, " track"]) -> Choice:
    """Objects that were just seen choose first, then those that were lost, and last the tracks that are still new."""
    choice, is_object, refusal = np.full(len(tracks), -1), tracks["id"] > 0, np.full(len(tracks), _COST_OF_LOSS)
    # One that lies on a blob with room for two would rather share that than take a poor match.
    has_room = (blobs["area"][pairs.blob] > 1.3 * tracks["area"][pairs.track]) & (pairs.overlap >= 2 * _ON)
    first_refusal = refusal.copy()
    first_refusal[pairs.track[has_room & tracks["was_apart"][pairs.track]]] = _COST_OF_SHARING
    _assign(choice, pairs, is_object & is_current, first_refusal, len(blobs))
    if (is_object & (choice < 0)).any():
        _share(choice, tracks, blobs, pairs, is_current)
        _assign(choice, pairs, is_object & (choice < 0), refusal, len(blobs))
    if not is_object.all():
        _assign(choice, pairs, ~is_object, refusal, len(blobs))
    return choice


def reunite(tracks: Tracks, blobs: Blobs, pairs: Pairs, choice: Choice) -> Int[np.ndarray, " blob"]:
    """For each blob, the one that it belongs to: an object that a pole or a poor mask cuts in two stays one."""
    whole, is_free = np.arange(len(blobs)), np.ones(len(blobs) + 1, bool)
    is_held = (tracks["id"] > 0) & (choice >= 0)
    is_free[choice[is_held]] = False
    loose = is_held[pairs.track] & is_free[pairs.blob]
    if not loose.any():
        return whole
    track, piece, overlap = pairs.track[loose], pairs.blob[loose], pairs.overlap[loose]
    area, full, gap = blobs["area"][piece], tracks["full_area"][track], gaps(blobs, choice[track], piece)
    missing = full - blobs["area"][choice[track]]
    fits = area <= missing + 0.1 * full
    is_part = (fits | (overlap > 0)) & (area < full) & (gap <= _CUT * np.sqrt(full) + 2)
    # A crumb may lie further off if the object has just covered it, or if much of the object is missing.
    is_lacking = (overlap > 0) | (fits & (missing > CRUMB * full))
    is_part |= is_lacking & (area < CRUMB * full) & (gap <= 0.7 * tracks["full_size"][track])
    order = np.flatnonzero(is_part)[np.argsort(gap[is_part])]
    pieces, nearest = np.unique(piece[order], return_index=True)
    whole[pieces] = choice[track[order][nearest]]
    return whole
