"""Whether the camera moves, and the views that then need a plate."""

import functools
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt8

from jbgs.fast import registration
from jbgs.fast.registration import Features
from jbgs.fast.scene import coarse, warp
from jbgs.fast.survey.look import Samples
from jbgs.fast.survey.steps import side_by_side, step
from jbgs.method import Size, evenly_spaced
from jbgs.ops.pixels import to_bytes, to_unit
from jbgs.ops.resample import Homography, resize

MOST_VIEWS = 48
_MARGIN = 0.2
"""How far the plate of a moving camera extends beyond each side of its view, as a share of the longer side."""
_MOST_MEMBERS = 96
_LEAST_FIT, _SURE_FIT = 0.3, 0.45
_VIEW_REACH = 0.3, 0.12
"""The shift and zoom within which a view serves a frame."""
_PLATE_REACH = 1.2, 0.35
"""The shift and zoom within which a frame adds to a view's plate."""
Relation = tuple[np.ndarray, ...]
"""The homography from one picture to another, its fit, its shift and its zoom."""


def margin(size: Size) -> int:
    """In pixels."""
    return 2 * round(_MARGIN * max(size) / 2)


@functools.partial(jax.jit, static_argnames="size")
def features_of(picture: UInt8[Array, "4 rows columns"], size: Size) -> Features:
    """Of a picture of `size`, or of a plate around one."""
    return registration.features(to_unit(picture[:3]), size)


@step
def _votes(a: Features, b: Features) -> Array:
    return jnp.stack(registration.camera_votes(a, b))


@step
def _likeness(frame: Features, thumbnails: Array) -> Float[Array, " frame"]:
    return registration.search(frame, thumbnails)[0]


@step
def _relate(a: Features, b: Features) -> tuple[Homography, Array, Array, Array]:
    homography = registration.align(a, b, registration.search(a, b.thumbnail[None])[1][0], iterations=10)
    return homography, registration.fit(a, b, homography), *registration.distance(homography)


@step
def _align(picture: UInt8[Array, "4 height width"], homography: Homography) -> tuple[Array, Array]:
    size = picture.shape[1], picture.shape[2]
    canvas = size[0] + 2 * margin(size), size[1] + 2 * margin(size)
    colours, inside = warp(to_unit(picture[:3, 2:-2, 2:-2]), homography, canvas, size)
    aligned = jnp.concatenate([colours, inside[None].astype(jnp.float32)])
    return to_bytes(aligned), resize(aligned, coarse(canvas, size))


def _features(picture: np.ndarray) -> Features:
    return features_of(picture, picture.shape[1:])


def _pairs(count: int) -> Int[np.ndarray, "pair 2"]:
    """Neighbours, for a quick pan; a chain over the whole video, for a single bump; far pairs, for slow drift."""
    chain = np.linspace(0, count - 1, 17).round().astype(int)
    neighbours = np.c_[chain[:-1], np.minimum(chain[:-1] + 1, count - 1)]
    return np.concatenate([neighbours, np.c_[chain[:-1], chain[1:]], np.c_[chain[:9:2], chain[8::2]]])


def camera_moves(pictures: UInt8[np.ndarray, "frame 4 height width"]) -> bool:
    """Whether the whole picture moves between frames more often than a large object moves over a still rest."""
    features = functools.cache(lambda index: _features(pictures[index]))
    moved, still = np.transpose(side_by_side(lambda pair: _votes(*map(features, pair)), _pairs(len(pictures)).tolist()))
    camera = (8 * still <= moved) * np.select([moved >= 18, moved >= 8], [1.0, 0.15])
    return bool(camera.sum() >= 1 + np.sum((still >= 2) & (4 * still > moved)))


def _within(relation: Relation, reach: tuple[float, float]) -> bool:
    _, fit, shift, zoom = relation
    return bool(fit > _LEAST_FIT and shift < reach[0] and zoom < reach[1])


def _members(view: int, is_like: Bool[np.ndarray, " frame"], relate: Callable[[int, int], Relation]) -> np.ndarray:
    like = np.flatnonzero(is_like)
    tried = like[evenly_spaced(len(like), _MOST_MEMBERS)]
    relations = side_by_side(functools.partial(relate, view), tried.tolist()) if len(tried) else []
    fits = np.array([relation[1] if _within(relation, _PLATE_REACH) else 0 for relation in relations])
    # A poor fit well below the others' is more often a wrong homography than a large object.
    return tried[fits >= min(0.75 * np.median(fits[fits > 0]), _SURE_FIT)] if fits.any() else tried[:0]


class Views:
    """The views of a moving camera. They last from chapter to chapter, so that their looks stay aligned."""

    def __init__(self) -> None:
        self._anchors: list[Features] = []

    def aligned(self, samples: Samples) -> Iterator[tuple[int, Samples]]:
        """Views that between them serve all these frames, the most typical first, each with its frames warped to it."""
        count, features = len(samples.numbers), [*map(_features, samples.frames), *self._anchors]
        thumbnails = jnp.stack([x.thumbnail for x in features[:count]])
        likeness = np.stack(side_by_side(lambda x: _likeness(x, thumbnails), features))
        relate = functools.cache(lambda view, other: _relate(features[view], features[other]))
        views, served = {count + i: i for i in range(len(self._anchors))}, set[int]()
        for frame in np.argsort(-(likeness[:count] ** 4).sum(axis=1), kind="stable").tolist():
            nearest = sorted(views, key=lambda view: -likeness[view, frame])[:2]
            view = next((view for view in nearest if _within(relate(view, frame), _VIEW_REACH)), frame)
            if view in served or (view == frame and len(views) >= MOST_VIEWS):
                continue
            members = _members(view, likeness[view] > 0.35, relate)
            # From fewer frames, objects would stay in the plate.
            if len(members) >= min(6, count):
                if view == frame:
                    views[view] = len(self._anchors)
                    self._anchors.append(features[view])
                served.add(view)
                warped = side_by_side(lambda i: _align(samples.frames[i], relate(view, i)[0]), members.tolist())  # noqa: B023
                frames, small = map(np.stack, zip(*warped, strict=True))
                yield views[view], Samples(frames, small, samples.numbers[members])

    def align(self, picture: UInt8[np.ndarray, "4 height width"], view: int) -> np.ndarray | None:
        """Another picture on the canvas of a view, if it shows some of it."""
        relation = _relate(self._anchors[view], _features(picture))
        return _align(picture, relation[0])[0] if _within(relation, _PLATE_REACH) else None
