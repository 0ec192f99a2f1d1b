"""The adaptive form on scenes whose truth is known. They have one size, which needs one compilation."""

import numpy as np
import pytest
from photon_scenes import both_forms, flashing, footage, shaking, stopping
from support import f_measure

from jbgs import dfs
from jbgs.evaluation.poisson_study import best_moving_average, rmse

SIZE = 72, 72


@pytest.mark.parametrize(
    "case",
    [
        ("cell", 0.2, 4, (0, 1), (0.02, 0)),
        ("rocket", 0.5, 0.1, (1, 0), (0, 0)),
        ("hubble_deep_field", 0.7, 3.5, (1, -1), (0, 0)),
        ("microaneurysms", 2, 0.1, (-1, 0), (0, -0.02)),
        ("page", 10, 0.2, (1, 1), (-0.02, 0.02)),
        ("retina", 40, 2.5, (0, -1), (0, 0)),
        ("gravel", 200, 0.1, (-1, 1), (0.02, 0.02)),
    ],
    ids=lambda case: f"{case[0]}-{case[1]}",
)
def test_defaults_halve_the_moving_averages_error_and_find_the_object(case):
    counts, backgrounds, truth = footage(*case)
    causal, whole = both_forms(counts)
    for found in (causal, whole):
        assert rmse(found.background[150:], backgrounds[150:]) <= 0.5 * best_moving_average(counts, backgrounds, 150)[0]
        assert f_measure(found.mask[150:], truth[150:]) >= 0.95
    assert f_measure(whole.mask[:20], truth[:20]) >= 0.93 > f_measure(causal.mask[:20], truth[:20])


@pytest.mark.parametrize(("light", "speed"), [(0.2, 0.02), (200, 0.02), (5, 0.1), (1, 0.5), (25, 2)])
def test_a_scene_without_an_object_stays_empty_as_it_pans(light, speed):
    counts, backgrounds, _ = footage("camera", light, None, drift=(0.6 * speed, -0.8 * speed), count=120)
    for found in both_forms(counts):
        assert found.mask.mean() < 0.002
        assert rmse(found.background[60:], backgrounds[60:]) < 0.4 * np.sqrt(light)


def test_the_background_follows_a_camera_that_shakes():
    counts, backgrounds, _ = shaking(10, SIZE)
    for found in both_forms(counts):
        assert found.mask.mean() < 0.005 and rmse(found.background[50:], backgrounds[50:]) < 0.8
    assert rmse(backgrounds.mean(axis=0), backgrounds) > 1.6


def test_an_object_at_4_pixels_a_frame_is_found_since_an_expert_learns_its_motion():
    counts, backgrounds, truth = footage("cat", 2, 3.5, (0, 4), count=120)
    causal, whole = both_forms(counts)
    assert min(f_measure(causal.mask[20:], truth[20:]), f_measure(whole.mask, truth)) >= 0.93
    fixed, ahead = both_forms(counts, dfs.Adaptive(steering=0.0))[0], np.where(truth, 7 - backgrounds, 0)[61:]
    assert rmse(causal.predicted_foreground[60:-1], ahead) < 0.7 * rmse(fixed.predicted_foreground[60:-1], ahead)


@pytest.mark.parametrize(("lit", "period"), [(5, 20), (20, 40)])
def test_a_source_that_flashes_is_foreground_even_if_it_is_lit_at_first(lit, period):
    counts, backgrounds, truth = flashing(3, SIZE, lit, period)
    causal, whole = both_forms(counts)
    assert min(f_measure(causal.mask[period:], truth[period:]), f_measure(whole.mask, truth)) >= 0.9
    assert whole.background[:, 30, 40].max() < backgrounds[0, 30, 40] + 1.5


def test_an_object_that_stops_does_not_fade_and_one_that_leaves_has_no_lasting_ghost():
    counts, _, truth = stopping(5, SIZE)
    for found in both_forms(counts):
        assert f_measure(found.mask[-20:], truth[-20:]) >= 0.95
    causal, whole = both_forms(counts[150::-1])
    assert not causal.mask[-20:].any() and f_measure(whole.mask[:60], truth[150:90:-1]) >= 0.9


def test_two_objects_that_move_apart_are_both_found():
    counts, backgrounds, truth = footage("moon", 1, None)
    for t in range(len(truth)):
        step = abs(t % 104 - 52)
        truth[t, 2:18, step : step + 20] = truth[t, 54:70, 52 - step : 72 - step] = True
    counts = np.random.default_rng(0).poisson(np.where(truth, 3.5, backgrounds))
    causal, whole = both_forms(counts)
    assert min(f_measure(causal.mask[140:], truth[140:]), f_measure(whole.mask, truth)) >= 0.95


def test_blank_frames_and_hot_pixels_do_no_lasting_harm():
    counts, backgrounds, truth = footage("rocket", 2, 3)
    clean = [rmse(found.background[150:], backgrounds[150:]) for found in both_forms(counts)]
    counts[:3] = counts[120:125] = 0
    counts[130:, 40, 70] = counts[140, 10, 10] = counts[3, 60, 60] = 65535
    for found, error in zip(both_forms(counts), clean, strict=True):
        assert f_measure(found.mask[150:], truth[150:]) >= 0.95
        assert rmse(found.background[150:, :, :66], backgrounds[150:, :, :66]) < 1.3 * error


def test_a_dark_lead_in_and_bleaching_are_not_foreground():
    _, backgrounds, _ = footage("coffee", 20, None, count=150)
    light = np.r_[[0.002] * 40, np.geomspace(1, 0.4, 110)][:, None, None]
    for found in both_forms(np.random.default_rng(0).poisson(light * backgrounds)):
        assert found.mask.mean() < 0.005 and rmse(found.background[80:], (light * backgrounds)[80:]) < 1


def test_more_sensitivity_marks_more_and_changes_nothing_else():
    counts = footage("moon", 1, 1.5, count=60)[0]
    low, high = (both_forms(counts, dfs.Adaptive(sensitivity=x))[1] for x in (0.5, 2.0))
    assert high.mask.sum() > 1.05 * low.mask.sum() and high.mask[low.mask].all()
    np.testing.assert_array_equal(low.background, high.background)
