"""The host's loop, on the paper's recipe."""

import jax
import numpy as np
import pytest
from support import TINY, scene

import jbgs
from jbgs.io import store
from jbgs.runtime import devices, learning, trainer
from jbgs.runtime.monitor import Monitor

FRAMES = scene(8, TINY)[0]
STILL = np.repeat(100 + FRAMES[:1] // 5, 8, axis=0)
RECIPE = jbgs.with_steps(jbgs.PAPER, 250)


def assert_same(a, b):
    jax.tree.map(np.testing.assert_array_equal, a.params, b.params)


def test_fewer_frames_than_a_batch_give_their_background():
    result = jbgs.segment(STILL, jbgs.override(RECIPE, {"training.learning_rate": 2e-3}))
    assert np.abs(result.backgrounds - STILL.astype(int)).mean() < 2
    assert not result.masks.any()


def test_the_seed_decides_the_model_also_across_an_interruption(tmp_path, monkeypatch):
    clip, options, path, heard = jbgs.open_clip(FRAMES), trainer.TrainingOptions(seed=1), tmp_path / "checkpoint", []
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)

    def interrupt(stage, done, total):
        if stage == "train" and done >= 150:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        learning.train_model(clip, RECIPE, options, Monitor(interrupt), path)
    resumed = learning.train_model(clip, RECIPE, options, Monitor(lambda *news: heard.append(news)), path)
    assert next(done for stage, done, _ in heard if stage == "train") == 100
    assert len(resumed.losses) == 250
    assert_same(resumed.model, jbgs.fit(FRAMES, RECIPE, seed=1))
    with pytest.raises(AssertionError):
        assert_same(resumed.model, jbgs.fit(FRAMES, RECIPE, seed=2))


def test_frames_on_disk_and_off_the_device_give_the_same_model(monkeypatch):
    expected = jbgs.fit(FRAMES, RECIPE)
    monkeypatch.setattr(store, "MEMORY_BYTES", 1000)
    monkeypatch.setattr(devices, "fits_on_device", lambda _: False)
    assert_same(jbgs.fit(FRAMES, RECIPE), expected)


def test_past_the_limit_training_frames_are_evenly_spaced(monkeypatch):
    numbered = np.arange(101, dtype=np.uint8)[:, None, None] * np.ones(TINY, np.uint8)
    monkeypatch.setattr(learning, "MOST_BYTES", 5 * 3 * numbered[0].size)
    kept = learning.training_frames(learning.ClipRecording(jbgs.open_clip(numbered), (0, 255)), Monitor(), None)
    assert kept.take(range(len(kept)))[:, 0, 0, 0].tolist() == [0, 25, 50, 75, 100]


def test_a_changing_background_restarts_with_the_complex_model():
    colours = np.random.default_rng(0).integers(90, 170, (8, 1, 1, 3), np.uint8) * np.ones((*TINY, 1), np.uint8)
    recipe = jbgs.override(RECIPE, {"training.learning_rate": 2e-3})
    assert jbgs.fit(colours, recipe).recipe.network.plan == "complex"
    assert jbgs.fit(colours, recipe, is_complex=False).recipe.network.plan == "simple"
    assert jbgs.fit(STILL, recipe).recipe.network.plan == "simple"


def test_a_callback_hears_every_step_with_the_parts_of_the_loss():
    heard = {}
    jbgs.fit(FRAMES, jbgs.with_steps(RECIPE, 50), is_complex=False, callback=heard.__setitem__)
    assert list(heard) == list(range(1, 51)) and heard[50]["weight"] > heard[1]["weight"]
    assert all(x["loss"] == pytest.approx(x["reconstruction"] + x["noise"], rel=1e-4) for x in heard.values())


def test_a_loss_that_turns_nan_stops_with_a_message():
    with pytest.raises(jbgs.TrainingError, match="NaN by step 50"):
        jbgs.segment(FRAMES, jbgs.override(RECIPE, {"training.learning_rate": 1e38}))
