"""`fast` on backgrounds that change: light, cuts, outages, and things that come or go."""

import contextlib
import dataclasses

import numpy as np
import pytest
from support import COLUMNS, COUNT, LATE, ROWS, SIZE, WALK, backdrop, f_measure, lamp, staged, with_noise

import jbgs
from jbgs.io.encoding import VideoWriter


def infrared(frames):
    spot = 0.4 + 0.7 * np.exp(-((ROWS - 24) ** 2 + (COLUMNS - 32) ** 2) / 900)
    return np.repeat((frames @ [0.7, 0.6, -0.3] * spot)[..., None], 3, axis=-1)


@pytest.mark.parametrize("change", [lamp, infrared])
def test_a_change_of_light_gets_a_look_of_its_own(change):
    frames, truth = staged(WALK)
    frames[LATE] = change(frames[LATE])
    model = jbgs.fit(with_noise(frames))
    # Other footage of the same camera: the looks come in the other order, with other noise.
    result = jbgs.segment(with_noise(frames, seed=1)[::-1], model)
    assert len(model.params["plates"]) == 2
    assert f_measure(result.masks, truth[::-1]) > 0.93
    assert np.abs(result.backgrounds[0] - change(backdrop()).clip(0, 255)).mean() < 3


def test_a_cut_to_another_camera_is_followed():
    frames, truth = staged(WALK)
    frames[LATE] = np.where(truth[LATE, ..., None], frames[LATE], backdrop(seed=30))
    assert f_measure(jbgs.segment(with_noise(frames)).masks, truth) > 0.95


@pytest.mark.parametrize("length", [1, 3])
def test_a_cut_that_is_too_brief_for_a_look_marks_nothing(length):
    frames, truth = staged(WALK)
    frames[20 : 20 + length], truth[20 : 20 + length] = backdrop(seed=30), False
    masks = jbgs.segment(with_noise(frames)).masks
    assert not masks[20 : 20 + length].any() and f_measure(masks, truth) > 0.95


@pytest.mark.parametrize("kind", ["cut", "lamp"])
def test_a_look_that_only_one_surveyed_frame_shows_is_found_from_the_frames_around_it(kind):
    (frames, truth), brief = staged(WALK * 10), np.s_[190:215]
    other = np.where(truth[brief, ..., None], frames[brief], backdrop(seed=30))
    frames[brief] = other if kind == "cut" else frames[brief] * np.where(COLUMNS < 30, 0.2, 1)[..., None]
    model = jbgs.fit(with_noise(frames), jbgs.override(jbgs.FAST, {"survey.frames": 16}))
    masks = jbgs.segment(with_noise(frames[180:220]), dataclasses.replace(model, recipe=jbgs.FAST)).masks
    assert len(model.params["plates"]) == 2 and f_measure(masks, truth[180:220]) > 0.95


def test_someone_who_stands_through_a_whole_look_stays_foreground():
    frames, truth = staged([(15, 30)] * 28 + WALK[:12])
    frames[LATE] = lamp(frames[LATE])
    assert f_measure(jbgs.segment(with_noise(frames)).masks, truth) > 0.9


def test_someone_who_stands_close_to_the_camera_is_no_look():
    frames, truth = staged([None] * 25 + [(0, 0)] * 15, side=(48, 38))
    frames[truth] = np.broadcast_to(backdrop(seed=40) * [1.1, 0.4, 0.3], frames.shape)[truth]
    assert f_measure(jbgs.segment(with_noise(frames)).masks, truth) > 0.9


@pytest.mark.parametrize("sharpness", [0.15, 5], ids=["clouds", "a patch of sun"])
def test_light_that_creeps_over_the_scene_is_not_an_object(sharpness):
    frames, truth = staged(WALK)
    band = 14 - np.abs(COLUMNS + 0.3 * ROWS - 2 * np.arange(COUNT)[:, None, None])
    frames *= (0.6 + 0.4 * (sharpness * band).clip(0, 1))[..., None]
    masks = jbgs.segment(with_noise(frames)).masks
    assert masks[(band > 0) & ~truth].mean() < 0.05 and masks[truth].mean() > 0.9


@pytest.mark.parametrize("outage", ["black", "grey", "caption", "static", "frozen"])
@pytest.mark.parametrize("length", [2, 16])
def test_an_outage_marks_nothing_and_harms_no_other_frame(outage, length):
    frames, truth = staged(WALK)
    frames, lost = with_noise(frames), np.s_[10 : 10 + length]
    caption = np.where(((ROWS // 4 == 6) & (COLUMNS % 3 == 0))[..., None], 255, [0, 0, 200])
    static = np.random.default_rng(0).integers(0, 256, (length, *SIZE, 1))
    frames[lost] = {"black": 0, "grey": 128, "caption": caption, "static": static, "frozen": frames[10]}[outage]
    # A frame that comes twice may be no more than a change of the frame rate.
    truth[lost] = truth[10] if (outage, length) == ("frozen", 2) else False
    masks = jbgs.segment(frames).masks
    np.testing.assert_array_equal(masks.any(axis=(1, 2)), truth.any(axis=(1, 2)))
    assert f_measure(masks, truth) > 0.95


def test_equal_frames_of_footage_without_noise_are_not_frozen():
    frames, truth = staged(WALK[:10] + [(15, 30)] * 20 + WALK[30:])
    assert f_measure(jbgs.segment(frames.astype(np.uint8)).masks, truth) > 0.95


@pytest.mark.parametrize("lasting", [300, 2.6], ids=["one chapter", "several"])
@pytest.mark.parametrize("is_frozen", [True, False], ids=["frozen", "asleep"])
def test_a_freeze_in_h264_is_told_from_someone_who_keeps_still(tmp_path, is_frozen, lasting):
    # Both stop for the same time, but only after the freeze has time gone on.
    clock, pause = np.arange(200), np.s_[111:150]
    clock[pause.stop :] -= 0 if is_frozen else 39
    clock[pause] = 110
    frames = staged([(i // 6, abs(2 * i % 96 - 48)) for i in clock.tolist()], side=(8, 12))[0]
    with contextlib.closing(VideoWriter(tmp_path / "clip.mp4", SIZE, 25)) as writer:
        for frame in frames:
            writer.write(frame.astype(np.uint8))
    masks = jbgs.segment(tmp_path / "clip.mp4", jbgs.override(jbgs.FAST, {"survey.lasting": lasting})).masks
    assert masks[pause].any(axis=(1, 2)).tolist() == [not is_frozen] * 39
    assert masks[np.r_[:110, 150:200]].any(axis=(1, 2)).mean() > 0.97


def test_a_freeze_without_end_is_known_where_leaves_stop_too():
    frames, truth = staged([(14, 5 * i % 50) for i in range(COUNT)], side=(8, 6))
    is_leaf = (ROWS // 4 % 2 == 0) & (COLUMNS // 4 % 2 == 0)
    frames[:, is_leaf] = with_noise(frames[:, is_leaf], 5)
    frames[20:] = frames[20]
    masks = jbgs.segment(frames.astype(np.uint8)).masks
    assert not masks[20:].any() and f_measure(masks[:20], truth[:20]) > 0.9


def test_three_photographs_give_a_clean_plate_where_only_one_shows_it():
    frames, truth = staged([(14, 10), (16, 12), (14, 44)])
    frames[1, truth[1]] = 20, 30, 230
    result = jbgs.segment(with_noise(frames))
    assert f_measure(result.masks, truth) > 0.95 and np.abs(result.backgrounds - backdrop()).mean() < 2


@pytest.mark.parametrize(("colour", "least"), [((30, 30, 30), 0.9), ((230, 230, 230), 0.9), ((235, 40, 30), 0.7)])
def test_someone_who_moves_by_less_than_their_own_width_is_marked(colour, least):
    # The red is as bright as the backdrop, so its ghost has no telling outline, and a part stays in the plate.
    frames, truth = staged([(14, 20 + i // 5) for i in range(COUNT)], colour=colour)
    assert f_measure(jbgs.segment(with_noise(frames)).masks, truth) > least


@pytest.mark.parametrize("order", [1, -1], ids=["leaves", "arrives"])
def test_what_covers_a_place_for_nearly_the_whole_clip_is_foreground_and_leaves_no_ghost(order):
    frames, truth = staged(([(15, 10)] * 37 + [(15, 30), (15, 45), None])[::order], colour=30)
    result = jbgs.segment(with_noise(frames))
    assert f_measure(result.masks, truth) > 0.95
    assert np.abs(result.backgrounds - backdrop()).mean() < 2


def test_a_chair_that_is_moved_for_good_is_background_and_a_visitor_is_not():
    visits = WALK * 3 + WALK[:10] + [(4, 28)] * 50 + WALK * 2 + WALK[:20]
    frames, truth = staged(visits, side=(14, 8))
    frames[:100, 36:46, 5:17] = frames[100:, 36:46, 45:57] = 20, 30, 160
    frames *= np.linspace(1.1, 0.6, len(frames))[:, None, None, None]
    masks = jbgs.segment(with_noise(frames), jbgs.override(jbgs.FAST, {"survey.lasting": 70 / 25})).masks
    assert f_measure(masks, truth) > 0.95 and masks[130:180][truth[130:180]].mean() > 0.9
    assert not masks[:, 38:].any()


def test_a_picture_of_the_empty_scene_shows_what_never_moves():
    frames, truth = staged([(15, 30)] * COUNT)
    empty = with_noise(0.8 * backdrop(), seed=5)
    assert f_measure(jbgs.segment(with_noise(frames), background=empty).masks, truth) > 0.95
    with pytest.raises(jbgs.InputError, match="another scene"):
        jbgs.fit(with_noise(frames), background=with_noise(backdrop(seed=30)))
