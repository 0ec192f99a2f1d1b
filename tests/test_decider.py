"""The decider as a function, and the script that makes its weights."""

from importlib import resources

import jax
import numpy as np
import pytest
import safetensors.numpy
import train_decider
from flax.traverse_util import unflatten_dict
from scenes.clip import generate
from scipy.ndimage import gaussian_filter
from support import backdrop, f_measure, staged, with_noise

import jbgs

decide = jax.jit(jbgs.decide)
EMPTY = backdrop().round().astype(np.uint8)


def test_an_object_is_marked_but_not_its_deep_shadow_nor_its_ghost():
    (frame,), (truth,) = staged([(8, 20)])
    haunted = frame.round().astype(np.uint8)
    shadow = np.zeros(truth.shape)
    shadow[28:38, 22:50] = 1
    frame *= np.where(truth, 1, 1 - 0.5 * gaussian_filter(shadow, 1))[..., None]
    assert f_measure(decide(with_noise(frame), EMPTY, 0.006) > 0, truth) > 0.93
    assert (decide(with_noise(backdrop()), haunted, 0.006) > 0)[truth].mean() < 0.1


@pytest.mark.parametrize("seed", range(8))
def test_an_empty_scene_stays_empty_at_any_noise(seed):
    scene, deviation = backdrop(seed=seed), 0.5 * 1.6**seed
    logits = decide(with_noise(scene, deviation, seed), scene.round().astype(np.uint8), deviation / 255)
    assert np.isfinite(logits).all() and logits.max() < 0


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
    monkeypatch.setattr(train_decider, "CHECKPOINT_STEPS", 2)
    train_decider.train_decider(tmp_path / "whole", 4, seed=1)
    examples, seen = train_decider.examples, []

    def interrupted(seed, step):
        seen.append(step)
        if seen == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return examples(seed, step)

    monkeypatch.setattr(train_decider, "examples", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train_decider.train_decider(tmp_path / "parts", 4, seed=1)
    with pytest.raises(jbgs.OutputError, match="other settings"):
        train_decider.train_decider(tmp_path / "parts", 4, seed=2)
    train_decider.train_decider(tmp_path / "parts", 4, seed=1)
    whole, parts = (safetensors.numpy.load_file(tmp_path / name / "decider.safetensors") for name in ("whole", "parts"))
    jax.tree.map(np.testing.assert_array_equal, whole, parts)
    assert seen == [0, 1, 2, 3, 2, 3]
    # The last layer starts at zero, so logits that vary have been learnt.
    assert np.ptp(decide(EMPTY[::-1], EMPTY, 0.01, unflatten_dict(whole, sep="/"))) > 0
