"""The survey of a whole recording, a chapter at a time."""

import itertools
import math
from collections.abc import Iterator

import jax
import numpy as np
from jaxtyping import Float

from jbgs.errors import InputError
from jbgs.fast import outages
from jbgs.fast.plate import UNKNOWN
from jbgs.fast.scene import Frozen, Scene, Survey, coarse, limited
from jbgs.fast.survey import likeness, steps, views
from jbgs.fast.survey.bank import Bank
from jbgs.fast.survey.grouping import group_by_look
from jbgs.fast.survey.look import STILL, Look, Samples, survey_look
from jbgs.fast.survey.mending import follow_picture, remove_bystanders
from jbgs.fast.survey.sharp import sharp_plates
from jbgs.method import Context, Frame, Recording, Size, check_enough_frames, evenly_spaced

USUAL_RATE = 25.0
"""Frames a second, for input that does not say."""
_VIEW_FRAMES = 48
_MOST_LOOKS, _LEAST_LOOKS, _SHARP_MEMORY = 32, 8, 400 << 20


def _sample(frame: Frame, config: Survey) -> tuple[np.ndarray, np.ndarray]:
    cells = coarse(limited((frame.shape[0], frame.shape[1]), config.pixels))
    picture, small = steps.reduce_frame(frame, config, cells)
    return np.concatenate([picture, np.full_like(picture[:1], 255)]), np.concatenate([small, np.ones_like(small[:1])])


def _chapters(clip: Recording, config: Survey, context: Context) -> Iterator[Samples]:
    """Evenly spaced frames of each chapter, in one reading of the clip."""
    count = max(int(clip.count // max(config.lasting * (clip.rate or USUAL_RATE), config.frames / 4)), 1)
    bounds = [clip.count * i // count for i in range(count + 1)]
    wanted = [
        start + i for start, stop in itertools.pairwise(bounds) for i in evenly_spaced(stop - start, config.frames)
    ]
    with context.stage("decode", clip.count) as report:
        for _, frames in itertools.groupby(clip.take(wanted), lambda item: np.searchsorted(bounds, item[0], "right")):
            rows = []
            for number, frame in frames:
                rows.append((*_sample(frame, config), number))
                report(number + 1)
            yield Samples(*map(np.stack, zip(*rows, strict=True)))


def _looks_of(samples: Samples, view: int, most: int, config: Survey) -> list[Look]:
    groups = group_by_look(likeness.logs(samples.small), config.looks)
    looks = [survey_look(samples.pick(members), most, config, view) for members in groups]
    if config.cleaning and len(looks) > 1:
        remove_bystanders(looks, groups, samples, config)
    return looks


def _with_margins(prior: Float[np.ndarray, "6 height width"], size: Size) -> Float[np.ndarray, "6 rows columns"]:
    margins = [(0, 0), *[(views.margin(size),) * 2] * 2]
    return np.concatenate([np.pad(prior[:3], margins, "edge"), np.pad(prior[3:], margins, constant_values=UNKNOWN)])


def _moving_scene(looks: list[Look], size: Size) -> Scene:
    """A look from a chapter in which the camera stood still becomes a view of its own."""
    plates = np.stack([_with_margins(look.prior, size) if look.view == STILL else look.prior for look in looks])
    names = [STILL - index if look.view == STILL else look.view for index, look in enumerate(looks)]
    distinct = list(dict.fromkeys(names))
    firsts = (steps.as_frame(plates[names.index(name)]) for name in distinct)
    features = jax.tree.map(lambda *parts: np.stack(parts), *(views.features_of(x, size) for x in firsts))
    if len(distinct) == len(looks):
        return Scene(plates, views=features)
    thumbnails = np.stack([steps.shrink(x[:3], coarse(x.shape[1:], size)) for x in plates])
    return Scene(plates, thumbnails, features, np.array([distinct.index(name) for name in names], np.int32))


def survey(clip: Recording, config: Survey, context: Context) -> Scene:
    """The looks of a clip. If no homography fits a camera that moves, it is taken to stand still."""
    size = limited(clip.size, config.pixels)
    needs_detail = config.detail and size != clip.size
    room = (
        np.clip(_SHARP_MEMORY // (5 * math.prod(clip.size)), _LEAST_LOOKS, _MOST_LOOKS) if needs_detail else _MOST_LOOKS
    )
    bank, camera, frozen = Bank(config, max(int(room), config.looks)), views.Views(), list[Frozen]()
    empty = None if context.background is None else _sample(context.background, config)[0]
    is_followed, seen = False, 0
    for samples in _chapters(clip, config, context):
        with context.stage("survey"):
            seen += len(samples.numbers)
            repeats, pictures = outages.find_frozen(samples.small[:, :3], samples.numbers / (clip.rate or USUAL_RATE))
            if pictures:
                samples, frozen = samples.pick(~repeats), [*frozen, pictures]
            looks = []
            if config.registration and views.camera_moves(samples.frames):
                bank.capacity = views.MOST_VIEWS + _MOST_LOOKS // 2
                for view, aligned in camera.aligned(samples):
                    looks += _looks_of(aligned, view, min(_VIEW_FRAMES, clip.count), config)
            looks = looks or _looks_of(samples, STILL, min(config.frames, clip.count), config)
            if empty is not None:
                for look in looks:
                    picture = empty if look.view == STILL else camera.align(empty, look.view)
                    is_followed |= picture is not None and follow_picture(look, picture, config)
            bank.add_chapter(looks)
    check_enough_frames(clip, seen + (empty is not None))
    if empty is not None and not is_followed:
        raise InputError(f"{clip.name}: the picture of the background shows another scene than the frames")
    looks = bank.looks
    if any(look.view != STILL for look in looks):
        return _moving_scene(looks, size)._replace(frozen=outages.join_frozen(frozen))
    return Scene(
        np.stack([look.prior for look in looks]),
        np.stack([look.small()[:3] for look in looks]) if len(looks) > 1 else None,
        changed=bank.changed,
        sharp=sharp_plates(clip, looks, context) if needs_detail else None,
        frozen=outages.join_frozen(frozen),
    )
