"""The decider as a function, and the script that makes its weights."""

from importlib import resources

import deciders
import jax
import numpy as np
import pupils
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
    assert f_measure(decide(with_noise(frame), EMPTY, 0.006) > 0, truth) > 0.9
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
        return train_decider.COURSE.batch(seed, step)

    teacher = train_decider.TEACHER._replace(steps=1, network=UNet(8, ((4, 0), (4, 0)), 8))
    pupil = train_decider.PUPIL._replace(steps=1, network=teacher.network.clone(first=4, separable=1), teacher=teacher)
    course = train_decider.COURSE._replace(steps=4, network=pupil.network, teacher=teacher, before=pupil)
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
    assert np.ptp(whole["Dense_3/kernel"]) > 0


def test_a_pupil_that_has_room_for_all_that_its_teacher_uses_starts_with_the_same_answers():
    rng, teacher = np.random.default_rng(0), UNet(8, ((6, 1), (5, 1)), 8)
    pupil, cues = teacher.clone(first=4, separable=1), rng.normal(size=(2, 9, 14, 3)).astype(np.float32)
    taught, fresh = (
        jax.tree.map(lambda x: rng.normal(0, 0.3, x.shape), jax.eval_shape(x.init, jax.random.key(0), cues)["params"])
        for x in (teacher, pupil)
    )
    for name in "Conv_1", "Conv_4":
        taught[name]["kernel"] = rng.normal(0, 0.3, (3, 3, 6, 1)) * rng.normal(size=(6, 6))
    taught["Conv_0"]["kernel"][:, :, ::2] = taught["Dense_3"]["kernel"][::2] = 0

    @jax.jit
    def compared(params, taught):
        own, wanted = pupils.answer(pupil, params, cues), pupils.answer(teacher, taught, cues)
        return abs(own.logits - wanted.logits).max(), *pupils.differences(own, wanted)

    np.testing.assert_allclose(compared(jax.jit(pupils.inherited)(fresh, taught), taught), 0, atol=1e-4)
    assert min(compared(fresh, taught)) > 0.1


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
