"""The views of a moving camera that need a plate, and the frames warped to each."""

import functools
from collections.abc import Iterator

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, UInt8

from jbgs.fast import registration
from jbgs.fast.registration import Features
from jbgs.fast.scene import coarse, warp
from jbgs.fast.survey import motion
from jbgs.fast.survey.samples import Samples, shrink
from jbgs.fast.survey.steps import compiled
from jbgs.method import Size, evenly_spaced
from jbgs.ops.pixels import to_bytes, to_unit
from jbgs.ops.resample import Homography

MOST_VIEWS = 48
_MARGIN = 0.2
"""How far the plate of a moving camera extends beyond each side of its view, as a share of the longer side."""
_MOST_MEMBERS, _LEAST_MEMBERS = 96, 6
"""From fewer frames, objects would stay in the plate."""
_PROBES = 32
_LIKE, _VERY_LIKE = 0.35, 0.7
_LEAST_FIT, _SURE_FIT = 0.3, 0.45
_VIEW_REACH = 0.3, 0.12
"""The shift and zoom within which a view serves a frame."""
_PLATE_REACH = 1.2, 0.35
"""The shift and zoom within which a frame adds to a view's plate."""


def margin(size: Size) -> int:
    """In pixels."""
    return 2 * round(_MARGIN * max(size) / 2)


@functools.partial(compiled, static="size")
def features_of(plate: UInt8[Array, "4 rows columns"], size: Size) -> Features:
    """Of a plate around pictures of `size`."""
    return registration.features(to_unit(plate[:3]), size)


@compiled
def _on_canvas(picture: UInt8[Array, "4 height width"], homography: Homography) -> UInt8[Array, "4 rows columns"]:
    size = picture.shape[1], picture.shape[2]
    canvas = size[0] + 2 * margin(size), size[1] + 2 * margin(size)
    colours, inside = warp(to_unit(picture[:3, 2:-2, 2:-2]), homography, canvas, size)
    return to_bytes(jnp.concatenate([colours, inside[None].astype(jnp.float32)]))


def _shifts(homographies: Float[np.ndarray, "pair 3 3"], size: Size) -> Float[np.ndarray, " pair"]:
    return np.abs(motion.unstretched(homographies, size)[:, :2, 2]).max(axis=1)


def _within(relations: motion.Relations, reach: tuple[float, float], size: Size) -> Bool[np.ndarray, " pair"]:
    is_near = (_shifts(relations.homography, size) < reach[0]) & (relations.zoom < reach[1])
    return is_near & (relations.fit > _LEAST_FIT)


class _Chapter:
    """The frames of a chapter, and which of them still lack a view."""

    def __init__(self, samples: Samples) -> None:
        self._samples, self._size = samples, (samples.frames.shape[2], samples.frames.shape[3])
        self._features = [motion.features(frame) for frame in samples.frames]
        self._gallery, self._is_served = motion.Gallery(self._features), np.zeros(len(self._features), bool)

    def unserved(self) -> Iterator[Features]:
        """The most typical first."""
        probes = evenly_spaced(len(self._features), _PROBES)
        likeness = np.stack([self._gallery.search(self._features[probe])[0] for probe in probes])
        likeness[np.arange(len(probes)), probes] = np.sort(likeness, axis=1)[:, -min(2, len(probes))]
        order = np.argsort(-(likeness**4).sum(axis=0), kind="stable")
        return (self._features[frame] for frame in order if not self._is_served[frame])

    def serve(self, view: Features, is_new: bool) -> Samples | None:
        """The frames for a view's plate, if there are enough and the view is of use."""
        likeness, shifts = self._gallery.search(view)
        like = np.flatnonzero(likeness > _LIKE)
        near = like[~self._is_served[like] & (_shifts(shifts[like], self._size) < _VIEW_REACH[0])]
        least, tried = min(_LEAST_MEMBERS, len(likeness)), like[evenly_spaced(len(like), _MOST_MEMBERS)]
        if not len(near) or len(like) < least:
            return None
        related = np.union1d(tried, near[likeness[near] < _VERY_LIKE])
        relations = motion.relate([(view, self._features[frame]) for frame in related])
        served = np.union1d(related[_within(relations, _VIEW_REACH, self._size)], np.setdiff1d(near, related))
        fits = relations.fit * (_within(relations, _PLATE_REACH, self._size) & np.isin(related, tried))
        # A poor fit well below the others' is more often a wrong homography than a large object.
        is_member = fits >= min(0.75 * np.median(fits[fits > 0]), _SURE_FIT) if fits.any() else fits > 0
        if is_member.sum() < least or (not is_new and self._is_served[served].all()):
            return None
        self._is_served[served] = True
        members, homographies = related[is_member], motion.unstretched(relations.homography[is_member], self._size)
        frames = np.stack([*map(_on_canvas, self._samples.frames[members], homographies)])
        cells = coarse((frames.shape[2], frames.shape[3]), self._size)
        return Samples(frames, np.stack([shrink(x, cells) for x in frames]), self._samples.numbers[members])


class Views:
    """The views of a moving camera. They last from chapter to chapter, so that their looks stay aligned."""

    def __init__(self) -> None:
        self._anchors: list[Features] = []

    def aligned(self, samples: Samples) -> Iterator[tuple[int, Samples]]:
        """Views that between them serve all these frames, each with its frames warped to it."""
        chapter = _Chapter(samples)
        for view, anchor in enumerate(self._anchors):
            if members := chapter.serve(anchor, is_new=False):
                yield view, members
        for anchor in chapter.unserved():
            if len(self._anchors) < MOST_VIEWS and (members := chapter.serve(anchor, is_new=True)):
                self._anchors.append(anchor)
                yield len(self._anchors) - 1, members

    def homography(self, picture: UInt8[np.ndarray, "4 height width"], view: int) -> Float[np.ndarray, "3 3"] | None:
        """From a view to another picture, if that shows some of it."""
        size, relations = picture.shape[1:], motion.relate([(self._anchors[view], motion.features(picture))])
        return motion.unstretched(relations.homography, size)[0] if _within(relations, _PLATE_REACH, size)[0] else None

    def align(self, picture: UInt8[np.ndarray, "4 height width"], view: int) -> np.ndarray | None:
        """Another picture on the canvas of a view, if it shows some of it."""
        homography = self.homography(picture, view)
        return None if homography is None else np.asarray(_on_canvas(picture, homography))
