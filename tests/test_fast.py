"""The `fast` recipe on scenes whose truth is known, and on what users of other tools report."""

import dataclasses

import jax
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import COUNT, SIZE, backdrop, f_measure, fast_model, scene, staged, with_noise

import jbgs
from jbgs.fast.reference import blocks_of
from jbgs.fast.scene import Sharp, limited


def test_objects_are_found_on_land_and_on_flickering_water():
    frames, truth = scene()
    result = jbgs.segment(frames, fast_model())
    assert f_measure(result.masks, truth) > 0.93
    assert f_measure(result.masks[:, 36:], truth[:, 36:]) > 0.9


@pytest.mark.parametrize("order", [1, -1])
def test_someone_who_stands_for_two_thirds_of_the_video_is_found_and_leaves_no_ghost(order):
    frames, truth = staged(([(15, 10)] * 27 + [(15, 20), (15, 35), (15, 50)] + [None] * 10)[::order])
    result = jbgs.segment(with_noise(frames))
    assert f_measure(result.masks, truth) > 0.95
    assert not result.masks[~truth.any(axis=(1, 2))].any()
    assert np.abs(result.backgrounds - backdrop()).mean() < 3


def test_a_background_that_is_visible_a_third_of_the_time_is_found():
    rng, truth = np.random.default_rng(0), np.ones((COUNT, *SIZE), bool)
    for i, mask in enumerate(truth):
        mask[:, (np.arange(22) + 5 * i) % SIZE[1]] = False
    leaves = np.stack([np.array([30, 90, 20]) + 0.4 * backdrop(seed=seed) for seed in rng.integers(10, 999, COUNT)])
    result = jbgs.segment(with_noise(np.where(truth[..., None], leaves, backdrop())))
    assert np.abs(result.backgrounds - backdrop()).mean() < 5
    assert f_measure(result.masks, truth) > 0.9


@pytest.mark.parametrize(
    "light",
    [np.ones(COUNT), np.linspace(0.5, 1.15, COUNT), np.repeat([1, 0.55], COUNT // 2)],
    ids=["still", "ramp", "step"],
)
def test_without_objects_masks_are_empty_from_the_first_frame(light):
    assert not jbgs.segment(with_noise(backdrop() * light[:, None, None, None], 3)).masks.any()


def test_a_clip_without_any_noise_or_detail_gives_empty_masks():
    for level in (0, 255):
        result = jbgs.segment(np.full((COUNT, *SIZE), level, np.uint8))
        assert not result.masks.any() and np.isfinite(result.scores).all()
        assert np.abs(result.backgrounds.astype(int) - level).max() <= 2


def test_grey_video_works():
    frames, truth = staged([(10, 2 + i) for i in range(COUNT)], colour=250)
    assert f_measure(jbgs.segment(with_noise(frames.mean(axis=-1))).masks, truth) > 0.95


def test_a_shadow_is_not_an_object():
    frames, truth = staged([(2, 2 + i) for i in range(COUNT)])
    shadow = np.roll(truth, 22, axis=1)
    frames[shadow] *= 0.7
    masks = jbgs.segment(with_noise(frames)).masks
    assert masks[shadow].mean() < 0.05 and masks[truth].mean() > 0.95


def test_sensitivity_and_cleanup_act_without_retraining():
    model = jbgs.fit(with_noise(np.full((COUNT, *SIZE, 3), 120.0), 3))
    frame, (speck, faint) = np.full((*SIZE, 3), 120.0), np.zeros((2, *SIZE), bool)
    speck[5:8, 5:8] = faint[25:35, 30:45] = True
    frame[speck] = 255, 0, 255
    frame[faint] -= 5

    def result(**changes):
        changed = jbgs.override(model, {f"recipe.decision.{name}": value for name, value in changes.items()})
        return jbgs.Subtractor(changed).segment(with_noise(frame, 3, seed=1))

    usual, keen, raw = result(), result(sensitivity=4.0), result(cleanup=0.0)
    assert usual.masks[speck].mean() > 0.5 and usual.masks[faint].mean() < 0.1
    assert keen.masks[faint].mean() > 0.8 and not result(cleanup=4.0).masks.any()
    np.testing.assert_allclose(keen.scores, 4 * usual.scores, rtol=1e-3)
    np.testing.assert_array_equal(raw.masks, usual.scores > 1)


def test_nothing_fires_outside_the_region_of_interest():
    roi = np.zeros(SIZE, bool)
    roi[:, :30] = True
    whole, part = jbgs.segment(scene()[0], fast_model()), jbgs.segment(scene()[0], fast_model(), roi=roi)
    assert whole.masks[:, ~roi].any() and not part.scores[:, ~roi].any()
    np.testing.assert_array_equal(part.masks, whole.masks & roi)


def test_saved_models_in_interleaved_streams_equal_separate_runs(tmp_path):
    clips = scene()[0], with_noise(staged([(10, 2 + i) for i in range(COUNT)])[0])
    models = fast_model(), jbgs.fit(clips[1])
    for i, model in enumerate(models):
        jbgs.save_model(tmp_path / str(i), model)
    streams = [jbgs.Subtractor(jbgs.load_model(tmp_path / str(i))) for i in range(2)]
    masks = np.array(
        [[stream.apply(x) for stream, x in zip(streams, pair, strict=True)] for pair in zip(*clips, strict=True)]
    )
    for i in range(2):
        np.testing.assert_array_equal(masks[:, i], 255 * jbgs.segment(clips[i], models[i]).masks)


def test_one_frame_is_refused_and_two_give_a_result():
    frames, truth = staged([None, (10, 20)])
    with pytest.raises(jbgs.InputError, match="one frame"):
        jbgs.segment(with_noise(frames[:1]))
    assert f_measure(jbgs.segment(with_noise(frames)).masks, truth) > 0.9


@given(st.integers(8, 4096), st.integers(8, 4096))
@example(804, 1920)
@example(1440, 3440)
@settings(max_examples=4, deadline=None, derandomize=True, database=None)
def test_results_have_the_frames_size_whatever_that_is(height, width):
    size, working = (height, width), limited((height, width), jbgs.Survey().pixels)
    params = {"plates": jax.ShapeDtypeStruct((1, 6, *working), "float32")}
    if working != size:
        shapes = ((1, *size, 3), "uint8"), ((1, 2, *size), "uint8"), ((1, *blocks_of(size)), "float32")
        params["sharp"] = Sharp(*(jax.ShapeDtypeStruct(*x) for x in shapes))._asdict()
    result = jax.eval_shape(jbgs.FAST.segment, params, jax.ShapeDtypeStruct((1, *size, 3), "uint8"))
    assert [x.shape for x in result[:4]] == [(1, *size, 3), *[(1, *size)] * 3]


def test_small_things_and_thin_legs_are_found_at_the_frames_own_size():
    size, rng = (4 * SIZE[0] + 3, 4 * SIZE[1] + 1), np.random.default_rng(0)
    floor, truth = 150 + 0.2 * backdrop(size), np.zeros((COUNT, *size), bool)
    flies, legs = np.zeros_like(truth), np.zeros_like(truth)
    for i in range(COUNT):
        for top, left in rng.integers(2, (80, 250), (4, 2)):
            flies[i, top : top + 3, left : left + 4] = True
        truth[i, 110:150, 5 * i : 5 * i + 40] = legs[i, 150:185, 5 * i + 20 : 5 * i + 22] = True
    truth |= flies | legs
    recipe = jbgs.override(jbgs.FAST, {"survey.pixels": SIZE[0] * SIZE[1]})
    result = jbgs.segment(with_noise(np.where(truth[..., None], 60, floor)), recipe)
    assert result.masks[flies].mean() > 0.85 and result.masks[legs].mean() > 0.85
    assert f_measure(result.masks, truth) > 0.96
    assert np.abs(result.backgrounds - floor).mean() < 1.5


def test_a_model_without_sharp_plates_still_gives_results_at_the_frames_size():
    frames, truth = (np.kron(x, np.ones((1, 3, 3, 1)[: x.ndim], x.dtype)) for x in scene())
    recipe = dataclasses.replace(jbgs.FAST, survey=jbgs.Survey(pixels=SIZE[0] * SIZE[1]))
    result = jbgs.segment(frames, jbgs.override(fast_model(), {"recipe": recipe, "size": truth.shape[1:]}))
    assert f_measure(result.masks, truth) > 0.9
    assert np.abs(result.backgrounds - frames.astype(int))[~truth].mean() < 3
