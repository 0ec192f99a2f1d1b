"""The online form of `fast`. Most tests share one compiled program."""

import jax
import numpy as np
import pytest
from support import SIZE, backdrop, f_measure, fast_model, scene, staged, with_noise
from test_docs import examples

import jbgs
from jbgs.datasets.synthetic import shifted
from jbgs.fast.online import watch

WALK = [(14, 2 * i) for i in range(24)]


def masks_of(frames, subtractor=None, **options):
    subtractor = subtractor or jbgs.Subtractor()
    return np.stack([subtractor.apply(frame, **options) for frame in frames]) > 0


@pytest.mark.parametrize(("colour", "is_at_once"), [((30, 30, 30), True), ((235, 40, 30), False)])
def test_objects_that_are_there_from_the_first_frame_are_found_and_leave_no_ghost(colour, is_at_once):
    # The red is as bright as the backdrop, so only time tells its ghost from an object.
    frames, truth = staged(WALK + [None] * 80, colour=colour)
    masks = masks_of(with_noise(frames))
    assert not masks[0].any() and not masks[-10:].any()
    assert masks[15:24][truth[15:24]].mean() > 0.95
    assert not is_at_once or f_measure(masks[15:24], truth[15:24]) > 0.93


def test_a_mask_depends_on_no_later_frame_and_on_no_other_stream():
    frames, others = scene()[0], with_noise(staged(WALK)[0])
    ours, theirs = jbgs.Subtractor(), jbgs.Subtractor()
    interleaved = [(ours.apply(a), theirs.apply(b))[0] for a, b in zip(frames, others, strict=False)]
    np.testing.assert_array_equal(np.stack(interleaved) > 0, masks_of(frames)[: len(others)])


def test_what_comes_right_after_the_start_and_stands_is_not_taken_for_a_ghost():
    frames, truth = staged([None] * 3 + [(14, 20)] * 300)
    assert f_measure(masks_of(with_noise(frames))[-10:], truth[-10:]) > 0.95


def test_what_stands_is_foreground_for_five_minutes_then_background_and_leaves_no_ghost():
    frames, truth = staged([None] * 5 + [(14, 20)] * 70 + [None] * 5)
    masks = masks_of(with_noise(frames), seconds=5.0)
    assert f_measure(masks[5:64], truth[5:64]) > 0.95
    assert not masks[68:75].any() and not masks[-2:].any()


@pytest.mark.parametrize("light", ["ramp", "lamp", "cut"])
def test_changes_of_the_scene_mark_nothing_and_hide_no_object(light):
    frames, truth = staged([None] * 30 + WALK)
    if light == "ramp":
        frames *= np.linspace(1, 0.4, len(frames))[:, None, None, None]
    elif light == "lamp":
        frames[20:] *= np.linspace(0.3, 1.1, SIZE[1])[None, None, :, None]
    else:
        frames[20:] = np.where(truth[20:, ..., None], frames[20:], backdrop(seed=11))
    masks = masks_of(with_noise(frames))
    assert masks[:30].mean() < 0.002 and f_measure(masks[30:], truth[30:]) > 0.93


def test_a_look_comes_back_from_the_bank_with_what_it_knew():
    frames, truth = staged([None] * 30 + [(14, 20)] * 10)
    frames[15:30] = backdrop(seed=11)
    subtractor = jbgs.Subtractor()
    # The object arrives with the cut, so only the earlier look can show it.
    assert f_measure(masks_of(with_noise(frames), subtractor)[30:], truth[30:]) > 0.95
    assert len(subtractor.model.params["plates"]) == 2


@pytest.mark.parametrize("outage", [np.full((*SIZE, 3), 128), np.random.default_rng(0).uniform(0, 255, (*SIZE, 1))])
def test_a_lost_signal_marks_nothing_and_spoils_nothing(outage):
    frames, truth = staged([None] * 40 + [(14, 20)] * 5)
    frames = with_noise(frames)
    frames[:3] = frames[20:40] = outage
    masks = masks_of(frames)
    assert not masks[:40].any() and f_measure(masks[40:], truth[40:]) > 0.95


def test_a_camera_that_shakes_and_pans_is_followed():
    frames, truth = staged([None] * 30 + WALK)
    shifts = np.random.default_rng(0).uniform(-2, 2, (len(frames), 2)) + np.arange(len(frames))[:, None] * [[0, -0.2]]
    moving = np.stack([np.dstack([shifted(x, *shift) for x in np.moveaxis(backdrop(), -1, 0)]) for shift in shifts])
    masks = masks_of(with_noise(np.where(truth[..., None], frames, moving)))
    assert masks[:30].mean() < 0.003 and f_measure(masks[32:48], truth[32:48]) > 0.9


def test_a_saved_state_goes_on_exactly_and_also_serves_frozen(tmp_path):
    frames, truth = scene()
    first = jbgs.Subtractor()
    masks_of(frames[:25], first)
    jbgs.save_model(tmp_path / "state", first.model)
    model = jbgs.load_model(tmp_path / "state")
    second = jbgs.Subtractor(model, learn=True)
    np.testing.assert_array_equal(masks_of(frames[25:], second), masks_of(frames[25:], first))
    jax.tree.map(np.testing.assert_array_equal, first.model.params, second.model.params)
    frozen = jbgs.Subtractor(model)
    assert f_measure(masks_of(frames[25:], frozen), truth[25:]) > 0.85 and frozen.model is model


def test_a_trained_model_finds_objects_in_the_very_first_frame():
    frames, truth = scene()
    assert f_measure(masks_of(frames[10:12], jbgs.Subtractor(fast_model(), learn=True)), truth[10:12]) > 0.85


def test_floats_after_a_black_frame_give_the_objects():
    frames, truth = staged([None] * 15 + WALK)
    frames = with_noise(frames).astype(np.float32) * 40
    frames[0] = 0
    assert f_measure(masks_of(frames)[15:], truth[15:]) > 0.93


def test_bad_use_is_refused_and_loses_nothing():
    subtractor, frame = jbgs.Subtractor(), scene()[0][0]
    with pytest.raises(jbgs.InputError, match="no frame yet"):
        subtractor.model  # noqa: B018
    with pytest.raises(jbgs.InputError, match="not real numbers"):
        subtractor.apply(None)
    subtractor.apply(frame)
    with pytest.raises(jbgs.InputError, match="64×40 uint8, but the first was 64×48 uint8"):
        subtractor.apply(frame[:40])
    with pytest.raises(jbgs.InputError, match="seconds"):
        subtractor.apply(frame, seconds=-1)
    assert not subtractor.apply(frame).any()
    with pytest.raises(jbgs.InputError, match="cannot learn online"):
        jbgs.Subtractor(jbgs.PAPER)
    with pytest.raises(jbgs.InputError, match="not for frames of shape"):
        jax.eval_shape(lambda: jbgs.online.step(jbgs.online.init(frame), frame[:40]))


def test_the_state_keeps_its_form_with_tiny_frames_of_floats_in_64_bit_mode():
    frames = np.zeros((2, 8, 9, 3))
    with jax.enable_x64():
        state, results = jax.eval_shape(lambda: jbgs.online.run(jbgs.online.init(frames[0]), frames))
    assert results.mask.shape == (2, 8, 9) and state.look.plate.dtype == np.float32


def test_small_objects_in_large_frames_are_found_and_leave_no_ghost():
    rng, (height, width) = np.random.default_rng(0), (4 * n for n in SIZE)
    truth = np.zeros((40, height, width), bool)
    for i, mask in enumerate(truth):
        mask[30:33, 20 + 4 * i : 26 + 4 * i] = mask[140 - 2 * i : 146 - 2 * i, 200:203] = True
    frames = with_noise(np.where(truth, 90, 190 + rng.normal(0, 2, (height, width))))
    recipe = jbgs.override(jbgs.FAST, {"survey.pixels": SIZE[0] * SIZE[1], "survey.registration": False})
    assert f_measure(masks_of(frames, jbgs.Subtractor(recipe))[15:], truth[15:]) > 0.8


def test_the_examples_run_and_cameras_under_vmap_equal_single_streams(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(examples("docs/online.md")), names)
    for frames, masks in zip(names["cameras"], names["masks"], strict=True):
        assert masks.any() and np.mean(masks != masks_of(frames)) < 0.001


def test_one_wrong_verdict_puts_nobody_into_a_proven_plate_but_a_steady_one_does():
    plate, place = np.full((3, 20, 20), 0.5, np.float32), np.zeros((20, 20), np.float32)
    place[6:14, 6:14] = 1
    observe = jax.jit(watch.observe)

    def is_replaced(leads):
        watched, found = watch.fresh(plate, 60.0), []
        for lead in leads:
            seen = watch.Marks(place * (lead < 0), place * (lead > 0), place * lead, 0 * place)
            # The outline is an edge of both pictures alike, and so has no say.
            pictures = plate + 0.2 * place, plate - 0.2 * place
            watched, replaced = observe(watched, *pictures, seen, np.float32(0.2), jbgs.FAST.survey)
            found.append(replaced[10, 10])
        return any(found)

    assert not is_replaced([-5.0] * 20 + [6.0] + [-5.0] * 5)
    assert is_replaced([6.0] * 10)
