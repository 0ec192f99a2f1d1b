"""Files of format version 1 open for ever. `version1/write.py` says how these were made."""

import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
import safetensors.numpy
from support import f_measure

import jbgs
from jbgs import dfs

FOLDER = Path(__file__).parent / "version1"
PAPER = jbgs.override(jbgs.with_steps(jbgs.PAPER, 250), {"loss.beta": 5.0, "decision.cleanup": 0.0})


@pytest.mark.parametrize("name", ["fast_still", "fast_moving"])
def test_a_fast_model_keeps_its_plates_and_scores_no_worse(name):
    path, expected = FOLDER / f"{name}.safetensors", np.load(FOLDER / f"{name}.npz")
    model, plates = jbgs.load_model(path), safetensors.numpy.load_file(path)["scene/plates"]
    assert (len(plates) > 1) == (name == "fast_moving")
    assert any(np.array_equal(np.ravel(x), plates.ravel()) for x in jax.tree.leaves(model))
    assert model.recipe.decision.sensitivity == 1.05 and model.recipe.survey.pixels == 100_000
    masks = jbgs.segment(expected["frames"], model).masks
    assert f_measure(masks, expected["truth"]) >= expected["f_measure"] - 0.01


def test_a_paper_model_gives_its_stored_results():
    model, expected = jbgs.load_model(FOLDER / "paper.safetensors"), np.load(FOLDER / "paper.npz")
    assert model.recipe == jbgs.override(PAPER, {"network.plan": "complex", "complexity": None})
    result = jbgs.segment(expected["frames"], model)
    np.testing.assert_allclose(result.backgrounds, expected["backgrounds"].astype(int), atol=1)
    np.testing.assert_allclose(result.noise, expected["noise"], atol=1e-4)
    # The decision counts whole grey levels, so rounding can tip a rare pixel.
    assert np.isclose(result.scores, expected["scores"], rtol=1e-3).mean() > 0.99
    assert expected["masks"].any() and (result.masks == expected["masks"]).mean() > 0.995


def test_a_checkpoint_in_an_output_folder_resumes_to_its_stored_result(command, tmp_path):
    expected, out = np.load(FOLDER / "paper.npz"), tmp_path / "out"
    np.save(tmp_path / "frames.npy", expected["frames"])
    (out / ".jbgs/training").mkdir(parents=True)
    # The name that version 1 gave it for this input and these settings.
    shutil.copy(FOLDER / "checkpoint.safetensors", out / ".jbgs/training/d56f6e64b1bdd69712d310d6260a78c2.safetensors")
    options = "--recipe", "paper", "--steps", 250, "--seed", 1, "--cleanup", 0, "--set", "loss.beta=5"
    assert "after resuming" in command("segment", tmp_path / "frames.npy", "--out", out, *options)[1]
    steps, losses = np.loadtxt(out / "losses.csv", delimiter=",", skiprows=1).T
    assert steps.tolist() == list(range(1, 251))
    np.testing.assert_allclose(losses, expected["losses"], rtol=1e-3)
    resumed, stored = (jbgs.load_model(x).params for x in (out / "model.safetensors", FOLDER / "paper.safetensors"))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), resumed, stored)


@pytest.mark.parametrize(("name", "config"), [("adaptive", dfs.Adaptive()), ("published", dfs.Published())])
def test_a_dfs_state_goes_on_to_its_stored_result(name, config):
    expected = np.load(FOLDER / f"{name}.npz")
    _, estimates = dfs.run(jbgs.load_state(FOLDER / f"{name}.safetensors"), expected["counts"], config)
    for field, values in estimates._asdict().items():
        np.testing.assert_allclose(np.float32(values), expected[field], atol=2e-3, err_msg=field)
