"""From detector units to photons."""

import numpy as np
import pytest

from jbgs.io.photons import Detector, estimate_detector


@pytest.mark.parametrize("light", [0.2, 3, 200])
def test_counts_stay_counts_and_detector_units_are_recovered(light):
    rng = np.random.default_rng(0)
    rates = np.tile(rng.uniform(0.3, 1.7, 3000) * light, (200, 1))
    for t in range(200):
        rates[t, 10 * t : 10 * t + 150] = 3 * light
    counts = rng.poisson(rates).astype(float)
    counts[:, 7] = 65535
    assert estimate_detector(counts) == Detector(1, 0)
    gain, offset = estimate_detector(40 * counts + 500)
    assert abs(gain - 40) < 4 and abs(offset - 500) < 0.1 * 40 * light
    assert abs(estimate_detector(40 * counts + 500, offset=500).gain - 40) < 4


@pytest.mark.parametrize("value", [0, 100, 4095, np.nan])
def test_borders_and_saturated_areas_do_not_bend_the_estimate(value):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.uniform(2, 20, 3000), (100, 3000)).astype(float)
    camera = (100 + 2.2 * counts).round()
    counts[:, :500] = camera[:, :500] = value
    assert estimate_detector(counts) == Detector(1, 0)
    np.testing.assert_allclose(estimate_detector(camera), (2.2, 100), rtol=0.05)


def test_pixels_that_saturate_now_and_then_do_not_bend_the_estimate():
    rng = np.random.default_rng(0)
    camera = np.minimum(100 + 4 * rng.poisson(rng.uniform(5, 120, 3000), (100, 3000)), 500.0)
    np.testing.assert_allclose(estimate_detector(camera), (4, 100), rtol=0.06)
