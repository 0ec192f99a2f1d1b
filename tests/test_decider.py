"""The decider as a function, and the script that makes its weights."""

from importlib import resources

import deciders
import jax
import numpy as np
import pytest
import safetensors.numpy
import train_decider
from scenes import solids
from scenes.clip import generate
from scipy.ndimage import gaussian_filter
from support import backdrop, f_measure, staged, with_noise

import jbgs
from jbgs.fast.decider import logits
from jbgs.fast.decision import cleaned_up
from jbgs.ops.unet import UNet, shipped_weights

decide = jax.jit(jbgs.decide)
EMPTY = backdrop().round().astype(np.uint8)


def test_an_object_is_marked_but_not_its_deep_shadow_nor_its_ghost():
    (frame,), (truth,) = staged([(8, 20)])
    haunted = frame.round().astype(np.uint8)
    shadow = np.zeros(truth.shape)
    shadow[28:38, 22:50] = 1
    frame *= np.where(truth, 1, 1 - 0.5 * gaussian_filter(shadow, 1))[..., None]
    assert f_measure(decide(with_noise(frame), EMPTY, 0.006) > 0, truth) > 0.93
    prior = np.concatenate([np.moveaxis(haunted, -1, 0) / 255, np.full((3, *truth.shape), 0.004)])
    objects, ghosts = jax.jit(logits)(np.moveaxis(with_noise(backdrop()), -1, 0) / 255, prior)
    assert (objects > 0)[truth].mean() < 0.1 and f_measure(ghosts > 0, truth) > 0.85


@pytest.mark.parametrize("seed", range(8))
def test_an_empty_scene_stays_empty_at_any_noise(seed):
    scene, deviation = backdrop(seed=seed), 0.5 * 1.6**seed
    odds = decide(with_noise(scene, deviation, seed), scene.round().astype(np.uint8), deviation / 255)
    assert np.isfinite(odds).all() and odds.max() < 0


def test_shapes_that_do_not_agree_are_named():
    with pytest.raises(ValueError, match=r"\(48, 64, 3\), \(48, 64, 3\) and \(5,\)"):
        jbgs.decide(EMPTY, EMPTY, np.ones(5))


def test_the_weights_are_small_and_find_objects_in_scenes_that_they_have_not_seen():
    assert len(resources.files("jbgs.fast").joinpath("decider.safetensors").read_bytes()) < 2_000_000
    scenes = [generate(np.random.default_rng([99, i])) for i in range(20)]
    priors = [np.moveaxis(x.prior, 0, -1).astype(np.float32) for x in scenes]
    masks = np.stack([decide(x.frames[3], p[..., :3], p[..., 3:]) > 0 for x, p in zip(scenes, priors, strict=True)])
    assert f_measure(masks, np.stack([x.objects[3] for x in scenes])) > 0.85


def test_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(train_decider, "BATCH", 1)
    monkeypatch.setattr(deciders, "CHECKPOINT_STEPS", 2)
    seen = []

    def interrupted(seed, step):
        seen.append(step)
        if seen == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return train_decider.batch(seed, step)

    course = train_decider.COURSE._replace(steps=4, network=UNet(8, ((16, 1),), 8))
    deciders.follow(course, tmp_path / "whole", seed=1)
    course = course._replace(batch=interrupted)
    with pytest.raises(KeyboardInterrupt):
        deciders.follow(course, tmp_path / "parts", seed=1)
    with pytest.raises(jbgs.OutputError, match="other settings"):
        deciders.follow(course, tmp_path / "parts", seed=2)
    deciders.follow(course, tmp_path / "parts", seed=1)
    whole, parts = (safetensors.numpy.load_file(tmp_path / name / "decider.safetensors") for name in ("whole", "parts"))
    jax.tree.map(np.testing.assert_array_equal, whole, parts)
    assert seen == [0, 1, 2, 3, 2, 3]
    # The last layer starts at zero.
    assert np.ptp(whole["Dense_2/kernel"]) > 0


def test_other_weights_can_be_given():
    weights = jax.tree.map(np.zeros_like, shipped_weights("jbgs.fast"))
    weights["Dense_4"]["bias"] = np.arange(8, dtype=np.float32)
    logits = decide(EMPTY, EMPTY, 0.01, weights)
    np.testing.assert_allclose(logits - logits[0, 0], np.tile([[0, 2], [4, 6]], (24, 32)), atol=1e-5)


def test_the_clean_up_drops_what_has_no_sure_core_and_fills_the_holes_of_what_has():
    logits = np.full((48, 64), -9, np.float32)
    logits[10:30, 5:25] = 1
    logits[10:30, 35:55], logits[19:21, 44:46] = 7, -1
    expected = np.zeros(logits.shape, bool)
    expected[10:30, 35:55] = True
    np.testing.assert_array_equal(jax.jit(cleaned_up)(logits, jbgs.FAST.decision) > 0, expected)


def test_a_car_shades_the_ground_on_the_side_away_from_the_sun():
    outdoors = solids.Outdoors(elevation=np.pi / 2, reach=np.array([2.0, 0]))
    car = solids.car(np.random.default_rng(0), outdoors, heading=np.pi / 2)
    body = np.concatenate([polygon for polygon, *_ in car.faces])
    assert car.shadow[:, 0].max() > body[:, 0].max() + 0.4 and car.shadow[:, 0].min() > body[:, 0].min()
    np.testing.assert_allclose(np.ptp(car.shadow[:, 1]), np.ptp(body[:, 1]), atol=0.02)
