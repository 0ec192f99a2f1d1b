"""The parts of the survey: its filters in NumPy, its sheets, and what it compiles."""

import jax
import numpy as np
import pytest
from scipy import ndimage
from support import SIZE, backdrop, fast_model, scene, with_noise

import jbgs
from jbgs.fast.colour import DARK, OPPONENT, expose, opponent
from jbgs.fast.survey import judging, means
from jbgs.fast.survey.exposure import Exposures
from jbgs.fast.survey.samples import Samples, sample
from jbgs.ops import host


@pytest.mark.parametrize("size", [(3, 5), (97, 181)])
def test_filters_on_the_host_match_scipy(size):
    image, sides = np.random.default_rng(0).random((2, *size), np.float32), {"axes": (-2, -1), "mode": "constant"}
    for found, smooth in (
        (host.blur(image, 2.0), lambda x: ndimage.gaussian_filter(x, 2.0, **sides)),
        (host.box_mean(image, 2), lambda x: ndimage.uniform_filter(x, 5, **sides)),
    ):
        np.testing.assert_allclose(found, smooth(image) / smooth(np.ones_like(image)), atol=1e-5)
    np.testing.assert_array_equal(host.local_max(image, 4), ndimage.maximum_filter(image, 9, **sides))
    np.testing.assert_allclose(
        host.resize(image, (40, 200)), jax.image.resize(image, (2, 40, 200), "linear"), atol=1e-4
    )
    np.testing.assert_allclose(np.tensordot(OPPONENT, image[[0, 1, 0]], 1), opponent(image[[0, 1, 0]]), atol=1e-6)


def test_exposures_are_found_in_spite_of_an_object():
    plate, gains = backdrop().transpose(2, 0, 1) / 255, np.random.default_rng(0).uniform(0.5, 1.2, (5, 3, 1, 1))
    frames = expose(plate, gains)
    frames[..., :40] = 0.9 - DARK
    np.testing.assert_allclose(Exposures(frames).against(plate), gains, rtol=1e-5)


def test_a_sharp_plate_takes_only_what_is_shown():
    rng, plate = np.random.default_rng(0), backdrop().transpose(2, 0, 1).round()
    shown = rng.random((9, *SIZE)) < 0.3
    frames = np.where(shown[:, None], plate, rng.integers(0, 256, (9, 3, *SIZE))).astype(np.uint8)
    found = means.sharp_background(frames, np.ones((9, 3, 1, 1), np.float32), shown)
    np.testing.assert_allclose(255 * found[:3, shown.any(axis=0)], plate[:, shown.any(axis=0)], atol=0.01)


@pytest.mark.parametrize("size", [SIZE, (120, 160), (250, 440), (400, 110)])
def test_each_frame_gets_its_own_judgement_however_they_lie_on_sheets(size):
    plate, tops = backdrop(size), [i * size[0] // 8 for i in range(7)]
    frames = plate * np.linspace(0.6, 1, len(tops))[:, None, None, None]
    for frame, top in zip(frames, tops, strict=True):
        frame[top : top + size[0] // 4, : size[1] // 4] = 235, 40, 30
    pictures, small = map(np.stack, zip(*(sample(x, jbgs.Survey()) for x in with_noise(frames)), strict=True))
    prior = np.concatenate([plate.transpose(2, 0, 1) / 255, np.full((3, *size), 0.005)], dtype=np.float32)
    objects = judging.judge(Samples(pictures, small, np.arange(len(tops))), prior, jbgs.Survey()).objects
    centres = np.array([ndimage.center_of_mass(x > 0.5) for x in objects]) + 0.5
    wanted = [(top / size[0] + 1 / 8, 1 / 8) for top in tops]
    np.testing.assert_allclose(centres / objects.shape[1:], wanted, atol=0.03)


def test_a_still_clip_of_another_size_and_length_is_surveyed_without_compiling(caplog):
    fast_model()
    with jax.log_compiles():
        model = jbgs.fit(scene(23, (57, 91))[0])
    assert model.params["plates"].shape == (1, 6, 57, 91) and "Compiling" not in caplog.text
