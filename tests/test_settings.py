"""Changing, checking and storing settings, and what a model file holds."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from own_method import TwoMedians

import jbgs
from jbgs import dfs
from jbgs.io import archive
from jbgs.settings import from_json, parse_changes, settings, to_json


def changed(value, *assignments):
    return jbgs.override(value, parse_changes(assignments))


def test_text_becomes_the_type_of_its_field():
    texts = "loss.beta=3", "training.steps=1e3", "loss.squared=True", "training.decay=cosine", "complexity=none"
    recipe = changed(jbgs.PAPER, *texts)
    values = recipe.loss.beta, recipe.training.steps, recipe.loss.squared, recipe.training.decay, recipe.complexity
    assert list(map(repr, values)) == ["3.0", "1000", "True", "'cosine'", "None"]
    shifts = changed(dfs.Adaptive(), "foreground_dynamics.velocities=[[0, 0], [1, 0.5]]").foreground_dynamics
    assert shifts == dfs.Shifts(((0.0, 0.0), (1.0, 0.5)))


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("training.decay=cosin", "training.decay: must be one of drop, cosine, not 'cosin'"),
        ("loss.bta=3", "loss.bta: there is no such setting; there are loss.beta, loss.soft_threshold"),
        ("los.beta=3", "there are network, loss, training, complexity, decision"),
        ("loss.beta.x=3", "loss.beta is 6.0"),
        ("loss=3", r"a group of settings \(beta, "),
        ("loss.beta=nan", "a finite number"),
        ("loss.beta=true", "a finite number"),
        ("training.steps=2.5", "a whole number from 1 up"),
        ("network.latents=0", "a whole number from 1 up"),
        ("complexity.after=1.5", "from 0 to 1"),
        ("loss.squared=1", "true or false"),
        ("training.optimiser=adamw", "an object given in Python or none"),
        ("loss.beta", "PATH=VALUE"),
    ],
)
def test_a_wrong_path_or_value_lists_the_choices(assignment, message):
    with pytest.raises(jbgs.InputError, match=message):
        changed(jbgs.PAPER, assignment)


def test_a_wrong_choice_is_refused_in_a_constructor_too():
    with pytest.raises(jbgs.InputError, match="one of drop, cosine"):
        jbgs.Training(decay="cosin")


@pytest.mark.parametrize("value", [jbgs.PAPER, jbgs.IMAGE_SET, jbgs.FAST, dfs.Adaptive(), dfs.Published()])
def test_stored_settings_come_back_beside_a_users_class_of_the_same_name(value):
    @settings
    class Training:
        other: int = 1

    assert from_json(to_json(value)) == value and from_json(to_json(Training(2))) == Training(2)


def test_a_tag_cannot_be_taken_twice():
    with pytest.raises(ValueError, match="is taken"):
        settings(tag="training")(type("Mine", (), {}))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda x: x["loss"].pop("beta"), "loss.beta is missing"),
        (lambda x: x["loss"].update(gamma=1), "loss.gamma is unknown"),
        (lambda x: x["training"].update(steps="many"), "training.steps: must be a whole number"),
        (lambda x: x.update(type="mine"), "'mine' are not part of jbgs; first import"),
    ],
)
def test_a_file_must_hold_every_setting_and_no_other(damage, message, tmp_path):
    damage(stored := to_json(jbgs.PAPER))
    archive.save_archive(
        tmp_path / "odd", "jbgs model", {}, {"recipe": stored, "size": [8, 8], "levels": ["uint8", 0, 255]}
    )
    with pytest.raises(jbgs.InputError, match=f"odd: .*{message}"):
        jbgs.load_model(tmp_path / "odd")


def test_a_model_file_holds_nested_arrays_of_any_type(tmp_path):
    kinds = bool, "uint8", "int16", "int64", "float16", jnp.bfloat16, "float64", "complex64"
    params = {"a": {str(i): np.arange(6).reshape(2, 3).T.astype(kind) for i, kind in enumerate(kinds)}}
    for stored in (params | {"scalar": np.array(3), "empty": np.zeros((0, 2))}, {}):
        jbgs.save_model(tmp_path / "model", jbgs.Model(TwoMedians(every=2), stored, (8, 9)))
        model = jbgs.load_model(tmp_path / "model")
        jax.tree.map(lambda a, b: np.testing.assert_array_equal(a, b, strict=True), model.params, stored)
        assert (model.recipe, model.size) == (TwoMedians(every=2), (8, 9))
    with pytest.raises(TypeError, match="nested dicts"):
        jbgs.save_model(tmp_path / "model", jbgs.Model(TwoMedians(), {"a": [np.ones(1)]}, (8, 9)))
