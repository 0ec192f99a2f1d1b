"""`fast` with a camera that shakes, pans or sways."""

import functools
from unittest import mock

import cv2
import jax
import numpy as np
import pytest
from support import COUNT, LATE, SIZE, WALK, backdrop, f_measure, fast_model, lamp, staged, with_noise

import jbgs
from jbgs.fast import flow, registration
from jbgs.fast.survey import chapters
from jbgs.ops.raster import Raster

LARGE = 3 * SIZE[0], 3 * SIZE[1]
DIM, BRIGHT = np.s_[:10], np.s_[10:]
REDUCED = jbgs.override(jbgs.FAST, {"survey.pixels": SIZE[0] * SIZE[1]})


def shaken():
    world, rng = backdrop((52, 68)), np.random.default_rng(0)
    return np.stack([world[top:, left:][: SIZE[0], : SIZE[1]] for top, left in rng.integers(0, 5, (COUNT, 2))])


def test_registration_recovers_a_homography_in_spite_of_an_object_and_dimming():
    size, unit = (96, 128), 64
    view, true = (
        backdrop(size).astype(np.float32) / 255,
        np.array([[1.05, 0.03, 0.12], [-0.03, 1.05, -0.2], [0.01, 0, 1]]),
    )
    to_pixels = np.array([[0, unit, 63.5], [unit, 0, 47.5], [0, 0, 1]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    frame = 0.7 * cv2.warpPerspective(view, to_pixels @ true @ np.linalg.inv(to_pixels), size[::-1], flags=flags)
    frame[30:60, 60:90] = 1

    @jax.jit
    def find(frame, view):
        a, b = (registration.features(x.transpose(2, 0, 1), size) for x in (frame, view))
        return registration.align(a, b, registration.search(a, b.thumbnail[None])[1][0])

    assert np.abs(find(frame, view) - true).max() * unit < 0.7


def test_a_shaking_pan_that_leaves_its_first_view_is_followed(tmp_path):
    world, rng = backdrop((64, 200)), np.random.default_rng(0)
    frames = np.stack(
        [world[top : top + SIZE[0], 3 * i :][:, : SIZE[1]] for i, top in enumerate(rng.integers(0, 4, COUNT))]
    )
    truth = staged([(8 + i % 3 * 8, 25) for i in range(COUNT)], side=(12, 10))[1]
    frames[truth] = 235, 40, 30
    jbgs.save_model(tmp_path / "model", jbgs.fit(with_noise(frames)))
    model = jbgs.load_model(tmp_path / "model")
    assert all(SIZE[0] - 6 <= len(look) <= SIZE[0] + 6 for look in model.recipe.looks(model.params))
    assert len(model.params["plates"]) > 2 and "views" not in fast_model().params
    assert f_measure(jbgs.segment(with_noise(frames), model).masks, truth) > 0.85


def test_someone_who_stands_before_a_shaking_camera_is_found():
    world, rng = backdrop((52, 68)), np.random.default_rng(0)
    truth = np.zeros((COUNT, 52, 68), bool)
    truth[:26, 8:44, 10:28] = True
    frames = np.where(truth[..., None], backdrop((52, 68), seed=20) * [1.2, 0.3, 0.2], world)
    views = [
        np.s_[i, top : top + SIZE[0], left : left + SIZE[1]]
        for i, (top, left) in enumerate(rng.integers(0, 5, (COUNT, 2)))
    ]
    frames, truth = (np.stack([x[view] for view in views]) for x in (frames, truth))
    assert f_measure(jbgs.segment(with_noise(frames)).masks, truth) > 0.9


def test_a_shaking_camera_follows_a_change_of_light():
    frames = shaken()
    truth = staged([(4 + top // 2, 3 + left) for top, left in WALK], side=(16, 8))[1]
    frames[truth] = 235, 40, 30
    frames[LATE] = lamp(frames[LATE])
    assert f_measure(jbgs.segment(with_noise(frames)).masks, truth) > 0.9


def test_what_enters_the_picture_of_a_shaking_camera_is_marked_up_to_the_border():
    frames = shaken()
    truth = staged([(7 * i % 36, 0) if i % 2 else None for i in range(COUNT)], side=(12, 10))[1]
    frames[truth] = 20
    masks = jbgs.segment(with_noise(frames)).masks
    assert masks[..., :2][truth[..., :2]].mean() > 0.8 and f_measure(masks, truth) > 0.9


@pytest.mark.slow
def test_a_camera_that_keeps_someone_in_the_middle_is_seen_to_pan():
    world, truth = backdrop((SIZE[0], 150)), staged([(12, 24)] * COUNT, side=(24, 16))[1]
    frames = np.stack([world[:, 2 * i :][:, : SIZE[1]] for i in range(COUNT)])
    frames = np.where(truth[..., None], backdrop(seed=20) * [1.2, 0.3, 0.2], frames)
    assert f_measure(jbgs.segment(with_noise(frames)).masks, truth) > 0.85


def bent(shift):
    """The row and column of the world that each pixel shows, where the middle is nearer and so shifts by more."""
    y, x = np.indices(LARGE, np.float32)
    nearness = 1 + 0.5 * np.exp(-((y - 70) ** 2 + (x - 100) ** 2) / 60**2)
    return np.float32([16 + y + shift[0] * nearness, 16 + x + shift[1] * nearness])


def shot(world, places):
    return cv2.remap(np.float32(world), places[1], places[0], cv2.INTER_CUBIC)


def test_the_flow_finds_a_bend_that_no_homography_has_in_spite_of_an_object():
    world, true = np.float32(backdrop((LARGE[0] + 32, LARGE[1] + 32))[..., 0] / 255), bent((1.3, -2.1))
    frame, unit, gain = 0.8 * shot(world, true), (96.0, 96.0), np.float32(0.8)
    frame[20:30, 30:45] = 1

    @jax.jit
    def find(frame, world):
        everywhere, start = np.ones((1, 1), bool), flow.Flow.straight(np.eye(3, dtype=np.float32), LARGE, unit)
        rough = flow.roughly(start, frame, world, unit, gain, everywhere)
        fine = flow.refined(rough, frame, unit, Raster.of_planes(world[None], unit), gain, everywhere)
        return fine.places(*flow.centred(tuple(map(np.arange, LARGE)), LARGE, unit))

    found = 96 * np.array(find(frame, world)) + (np.array(world.shape)[:, None, None] - 1) / 2
    assert np.abs(found - true).mean() < 0.1 and np.abs(found - true).max() < 0.7


@functools.cache
def swaying():
    """Frames, truth, backgrounds, and a model with room for one sharp plate. A box comes with a second light."""
    rng, world = np.random.default_rng(0), 100 + 0.6 * backdrop((LARGE[0] + 32, LARGE[1] + 32))
    floors = np.stack([shot(world, bent(shift)) for shift in rng.uniform(-6, 6, (28, 2))])
    floors[DIM] *= np.linspace(0.2, 1, LARGE[1])[:, None]
    truth = np.zeros(floors.shape[:3], bool)
    for mask in truth[BRIGHT]:
        for top, left in rng.integers((36, 12), (130, 175), (4, 2)):
            mask[top : top + 3, left : left + 4] = True
    for i, mask in enumerate(truth[DIM]):
        mask[20 + i % 3 * 35 :, 15 + 29 * i % 130 :][:30, :24] = True
    frames = with_noise(np.where(truth[..., None], [70, 50, 50], floors))
    frames[DIM][truth[DIM]] = 235, 40, 30
    frames[:, :, :2] = 0
    frames[:, 14:20, 60:100:10] = 0
    with mock.patch.multiple(chapters, _SHARP_PIXELS=1, _LEAST_LOOKS=1):
        return frames, truth, floors, jbgs.fit(frames, REDUCED)


def test_small_things_before_a_swaying_camera_are_found_at_the_frames_own_size(tmp_path):
    frames, truth, floors, model = swaying()
    jbgs.save_model(tmp_path / "model", model)
    result = jbgs.segment(frames, jbgs.load_model(tmp_path / "model"))
    errors = np.abs(result.backgrounds - floors)[BRIGHT, 36:, 8:]
    assert f_measure(result.masks[BRIGHT], truth[BRIGHT]) > 0.85
    assert errors.mean() < 2 and errors[truth[BRIGHT, 36:, 8:]].mean() < 8


def test_what_the_camera_writes_into_its_picture_is_no_small_object():
    frames, *_, model = swaying()
    masks = jbgs.segment(frames, model).masks[BRIGHT]
    assert not masks[:, :30].any() and not masks[:, :, :6].any()


def test_a_look_without_room_for_a_sharp_plate_is_decided_at_the_working_size():
    frames, truth, _, model = swaying()
    assert (len(model.params["plates"]), len(model.params["sharp"]["colours"])) == (2, 1)
    assert f_measure(jbgs.segment(frames, model).masks[DIM], truth[DIM]) > 0.85


def test_a_stream_starts_from_a_model_with_the_sharp_plates_of_a_moving_camera():
    frames, *_, model = swaying()
    state = jax.eval_shape(lambda frame: jbgs.online.init(frame, model.recipe, model.params), frames[0])
    assert state.look.sharp.colours.shape == frames[0].shape
