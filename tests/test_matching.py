"""A trained model on footage other than its own."""

import dataclasses
import json

import numpy as np
import pytest
from own_method import TwoMedians
from support import SIZE, backdrop, f_measure, fast_model, read_masks, scene, snapshot, with_noise

import jbgs
from jbgs.runtime.matching import shows_scene

FRAMES, TRUTH = scene()
OTHER = FRAMES[:, ::-1, ::-1]
THERMAL = (7800 + 400 * FRAMES.mean(axis=3) / 255).round().astype(np.uint16)


@dataclasses.dataclass(frozen=True)
class Case:
    colour: jbgs.Model
    thermal: jbgs.Model


@pytest.fixture(scope="module", params=["fast", "a user's"])
def case(request):
    if request.param == "fast":
        return Case(fast_model(), jbgs.fit(THERMAL))
    return Case(jbgs.fit(FRAMES, TwoMedians()), jbgs.fit(THERMAL, TwoMedians()))


@pytest.mark.parametrize(
    "change",
    [lambda x: x + 400, lambda x: x - 90, lambda x: x.astype(np.float32) + 2000, lambda x: x / 100 - 50],
    ids=["warmer", "cooler", "another type", "other units"],
)
def test_a_thermal_scene_at_another_temperature_gets_the_same_masks(case, change):
    expected = jbgs.segment(THERMAL, case.thermal).masks
    assert expected.any() and f_measure(jbgs.segment(change(THERMAL), case.thermal).masks, expected) > 0.95
    assert f_measure(jbgs.Subtractor(case.thermal).apply(change(THERMAL)[20]) > 0, expected[20]) > 0.8


def test_deeper_frames_suit_a_model_of_8_bit_ones(case):
    expected = jbgs.segment(FRAMES, case.colour).masks
    for frames in (FRAMES / 255, FRAMES * np.uint16(16)):
        np.testing.assert_array_equal(jbgs.segment(frames, case.colour).masks, expected)
        np.testing.assert_array_equal(jbgs.Subtractor(case.colour).apply(frames[20]) > 0, expected[20])


def test_another_scene_is_refused(case):
    for frames, model in [(OTHER, case.colour), (np.flip(THERMAL, (1, 2)) + 400, case.thermal)]:
        with pytest.raises(jbgs.InputError, match="another scene"):
            jbgs.segment(frames, model)


def test_busy_dim_and_partly_other_footage_is_not_refused(case):
    busy, mixed = FRAMES.copy(), np.concatenate([OTHER[:35], FRAMES[35:]])
    busy[:, :, :42] = backdrop()[:, :42]
    for frames in (busy, with_noise(FRAMES * 0.3), FRAMES.mean(axis=3).astype(np.uint8), mixed):
        masks = jbgs.segment(frames, case.colour).masks
    np.testing.assert_array_equal(masks[35:], jbgs.segment(FRAMES, case.colour).masks[35:])


@pytest.mark.parametrize("gain", [0.3, 0.05])
def test_dark_water_is_not_refused_but_other_dark_water_is(gain):
    def water(seed, gain):
        waves = np.random.default_rng(seed).normal(0, 12, (32, *SIZE, 1))
        swell = 25 * np.cos(np.arange(SIZE[1]) / 9 + 3 * (seed > 1))[:, None]
        return with_noise(gain * (120 + swell + waves).repeat(3, axis=3), 1)

    model = jbgs.fit(water(0, 1), TwoMedians())
    assert len(jbgs.segment(water(1, gain), model).masks) == 32
    with pytest.raises(jbgs.InputError, match="another scene"):
        jbgs.segment(water(2, gain), model)


def test_a_background_of_noise_without_marks_is_no_other_scene():
    noise = np.random.default_rng(0).integers(0, 256, FRAMES.shape[1:], np.uint8)
    assert shows_scene(FRAMES[0], noise, np.zeros(TRUTH.shape[1:], bool)) is None
    assert shows_scene(FRAMES[0], OTHER[0], np.zeros(TRUTH.shape[1:], bool)) is False


def test_a_subtractor_warns_of_another_scene():
    subtractor = jbgs.Subtractor(jbgs.fit(FRAMES, TwoMedians()))
    with pytest.warns(UserWarning, match="another scene"):
        subtractor.apply(255 - OTHER[0])


def test_the_command_names_the_model_and_records_the_scale_that_it_used(command, tmp_path):
    model, out = jbgs.fit(THERMAL), tmp_path / "out"
    jbgs.save_model(path := tmp_path / "yard.safetensors", model)
    np.save(tmp_path / "warmer.npy", THERMAL + 400)
    np.save(tmp_path / "other.npy", np.flip(THERMAL, (1, 2)))
    status, _, error = command("segment", tmp_path / "other.npy", "--out", out, "--model", path)
    assert status == 1 and "yard.safetensors: does not match" in error and snapshot(out) == {}
    assert command("segment", tmp_path / "warmer.npy", "--out", out, "--model", path)[0] == 0
    assert f_measure(read_masks(out / "masks") > 0, TRUTH) > 0.8
    levels = json.loads((out / "run.json").read_text())["levels"]
    np.testing.assert_allclose(levels, np.add(model.levels[1:], 400), atol=8)
