"""From detector units to photons."""

import numpy as np
import pytest
from photon_scenes import detector_of, faulty_cameras, footage

import jbgs
from jbgs.datasets.synthetic import landscape
from jbgs.io.photons import Detector, sampled_positions

RATES = np.broadcast_to(0.3 + 1.4 * landscape((40, 50)), (120, 40, 50))


def counts(light):
    return np.random.default_rng(0).poisson(light * RATES).astype(float)


@pytest.mark.parametrize("camera", [(8, 2.2, 100, 2), (200, 4, 0, 3)])
def test_the_gain_is_within_5_percent_whatever_the_fault(camera):
    light, gain, offset, read_noise = camera
    for fault, frames in faulty_cameras(*camera):
        found = detector_of(frames)
        assert found.gain == pytest.approx(gain, rel=0.05) and found.doubt is None, fault
        assert found.offset == pytest.approx(offset - read_noise**2 / gain, abs=0.05 * gain * light), fault


@pytest.mark.parametrize("light", [0.05, 3, 200])
@pytest.mark.parametrize("border", [0, 65535, np.nan])
def test_counts_stay_counts(light, border):
    frames = counts(light)
    frames[:, :, :8] = border
    assert detector_of(frames) == Detector(1, 0, None)


def test_the_counts_of_a_scene_that_pans_stay_counts():
    assert detector_of(footage("camera", 25, None, drift=(0, 2), count=60)[0]) == Detector(1, 0, None)


def test_a_camera_whose_variance_happens_to_equal_its_mean_is_not_taken_for_a_counter():
    frames = 100 + 5 * counts(5)
    assert frames.var(axis=0).mean() == pytest.approx(frames.mean(), rel=0.1)
    np.testing.assert_allclose(detector_of(frames)[:2], (5, 100), rtol=0.05)


def test_what_is_given_is_kept_and_the_rest_is_found():
    frames = 100 + 5 * counts(5) + np.random.default_rng(1).normal(0, 5, RATES.shape)
    assert detector_of(frames, offset=100)[:2] == (pytest.approx(5, rel=0.05), 100)
    assert detector_of(frames, gain=5)[:2] == (5, pytest.approx(100 - 5**2 / 5, abs=1))


@pytest.mark.parametrize(
    "frames",
    [100 + 3.0 * np.random.default_rng(0).poisson(5, RATES.shape), 7 + 0 * RATES, counts(5)[:2], counts(5)[:, :2]],
    ids=["flat", "constant", "two frames", "two rows"],
)
def test_data_that_cannot_tell_the_gain_say_so(frames):
    found = detector_of(frames)
    assert found.doubt and found.gain > 0 and np.isfinite(found[:2]).all()


@pytest.mark.parametrize("gain", [None, 2])
def test_an_offset_above_the_data_is_refused(gain):
    with pytest.raises(jbgs.InputError, match="offset of 500 is above most of the data"):
        detector_of(100 + 2 * counts(5), gain, 500)


@pytest.mark.parametrize("count", [1, 19, 20, 41, 1199, 999_999])
def test_the_sample_is_bounded_and_has_each_frame_once(count):
    positions = sampled_positions(count, (30, 40))
    assert positions == sorted({*positions}) and positions[0] == 0 and count - 20 <= positions[-1] < count
    assert len(positions) <= 1000
