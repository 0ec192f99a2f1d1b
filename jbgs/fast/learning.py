"""The host's side of surveying a scene: whether the camera moves, and which views need a plate."""

import dataclasses
import functools
from collections.abc import Callable

import jax
import numpy as np
from jaxtyping import Int, UInt8

from jbgs.fast import survey
from jbgs.fast.registration import Features
from jbgs.fast.scene import Scene, Survey, working_picture
from jbgs.method import Context, Recording, Stage, check_enough_frames, evenly_spaced
from jbgs.ops.pixels import to_bytes

STILL_FRAMES, VIEW_FRAMES, MOST_VIEWS = 96, 48, 48
_LEAST_FIT, _SURE_FIT = 0.3, 0.45
_VIEW_REACH = 0.3, 0.12
"""The shift and zoom within which a view serves a frame."""
_PLATE_REACH = 1.2, 0.35
"""The shift and zoom within which a frame adds to a view's plate."""
Relate = Callable[[int, int], tuple[np.ndarray, ...]]


def _evenly(items: np.ndarray, count: int) -> np.ndarray:
    return items[np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)]


def _pairs(count: int) -> Int[np.ndarray, "pair 2"]:
    """Neighbours, for a quick pan; a chain over the whole video, for a single bump; far pairs, for slow drift."""
    chain = np.linspace(0, count - 1, 17).round().astype(int)
    return np.concatenate(
        [
            np.c_[chain[:-1], np.minimum(chain[:-1] + 1, count - 1)],
            np.c_[chain[:-1], chain[1:]],
            np.c_[chain[:9:2], chain[8::2]],
        ]
    )


def _within(relation: tuple[np.ndarray, ...], reach: tuple[float, float]) -> bool:
    _, fit, shift, zoom = relation
    return bool(fit > _LEAST_FIT and shift < reach[0] and zoom < reach[1])


def _choose_views(likeness: np.ndarray, relate: Relate) -> list[tuple[int, np.ndarray]]:
    """Frames that between them serve all others, the most typical first, each with the frames for its plate."""
    views: list[tuple[int, np.ndarray]] = []
    for frame in np.argsort(-(likeness**4).sum(axis=1), kind="stable").tolist():
        nearest = sorted((view for view, _ in views), key=lambda view: -likeness[frame, view])[:2]
        if len(views) < MOST_VIEWS and not any(_within(relate(view, frame), _VIEW_REACH) for view in nearest):
            tried = _evenly(np.flatnonzero(likeness[frame] > 0.35), 2 * VIEW_FRAMES)
            members = np.array([other for other in tried.tolist() if _within(relate(frame, other), _PLATE_REACH)])
            # A poor fit well below the others' is more often a wrong homography than a large object.
            fits = np.array([relate(frame, other)[1] for other in members.tolist()])
            members = members[fits >= min(0.75 * np.median(fits), _SURE_FIT)] if len(members) else members
            # From fewer frames, objects would stay in the plate.
            if len(members) >= min(6, len(likeness)):
                views.append((frame, _evenly(members, VIEW_FRAMES)))
    return views


def _moving_scene(pictures: np.ndarray, features: Features, config: Survey, stage: Stage) -> Scene | None:
    likeness = np.stack([jax.jit(survey.likeness)(features, i) for i in range(len(pictures))])
    relate = functools.cache(lambda view, other: jax.device_get(jax.jit(survey.relate)(features, view, other)))
    views, plates, length = _choose_views(likeness, relate), [], min(VIEW_FRAMES, len(pictures))
    with stage("survey", len(views)) as report:
        for view, members in views:
            filled = np.resize(members, length)
            homographies = np.stack([relate(view, other)[0] for other in filled.tolist()])
            used = np.arange(length) < len(members)
            plates.append(jax.device_get(jax.jit(survey.view_plate)(pictures[filled], homographies, used, config)))
            report(len(plates))
    return Scene(*jax.tree.map(lambda *parts: np.stack(parts), *plates)) if plates else None


def survey_scene(pictures: UInt8[np.ndarray, "frame 3 height width"], config: Survey, stage: Stage) -> Scene:
    """If no homography fits a camera that moves, it gets one still plate."""
    with stage("survey"):
        if config.registration:
            pairs = _pairs(len(pictures))
            tested = jax.jit(survey.frame_features)(pictures[pairs.ravel()])
            if jax.jit(survey.camera_moves)(tested, np.arange(pairs.size).reshape(-1, 2)):
                scene = _moving_scene(pictures, jax.jit(survey.frame_features)(pictures), config, stage)
                if scene is not None:
                    return scene
        plate = jax.device_get(jax.jit(survey.still_plate)(_evenly(pictures, STILL_FRAMES), config))
        return Scene(plate[None], None)


@jax.jit
def _working_bytes(frame: jax.Array, config: Survey) -> jax.Array:
    return to_bytes(working_picture(frame, config))


def learn(clip: Recording, config: Survey, context: Context) -> Scene:
    """The scene, from evenly spaced frames. A picture of the empty scene gives the colours of a still plate."""
    pictures = []
    with context.stage("decode", clip.count) as report:
        for number, frame in clip.take(evenly_spaced(clip.count, config.frames)):
            pictures.append(np.asarray(_working_bytes(frame, config)))
            report(number + 1)
    check_enough_frames(clip, len(pictures))
    if context.background is None:
        return survey_scene(np.stack(pictures), config, context.stage)
    still = survey_scene(np.stack(pictures), dataclasses.replace(config, registration=False), context.stage)
    colours = np.asarray(_working_bytes(context.background, config)) / np.float32(255)
    return still._replace(plates=jax.numpy.concatenate([colours[None], still.plates[:, 3:]], axis=1))
