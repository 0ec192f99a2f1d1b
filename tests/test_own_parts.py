"""The paper's recipe with a user's network, loss and optimiser. docs/research.md has more, which run as tests."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from support import TINY, scene

import jbgs
from jbgs import train
from jbgs.jobs.lifecycle import run_job
from jbgs.jobs.segment import SegmentJob
from jbgs.runtime import trainer
from jbgs.runtime.monitor import Monitor

FRAMES = scene(8, TINY)[0]
ENCODER = nn.Sequential([lambda x: x.mean(axis=(1, 2)), nn.Dense(2, kernel_init=nn.initializers.constant(0.25))])


class Picture(nn.Module):
    """A decoder that learns one picture, whatever the code."""

    size: tuple[int, int]

    @nn.compact
    def __call__(self, codes):
        return self.param("kernel", nn.initializers.zeros, (1, *self.size, 4)) + 0 * codes[:, :1, None, None]


def mean_square(output, frames, config):
    return jnp.mean((output[..., :3] - frames) ** 2)


OWN = jbgs.override(
    jbgs.PAPER,
    {
        "network.encoder": ENCODER,
        "network.decoder": Picture,
        "loss.function": mean_square,
        "training.steps": 100,
        "training.optimiser": optax.sgd(400.0, momentum=0.5),
        "complexity": None,
    },
)


def test_own_parts_together_learn_the_mean_frame_and_resume_from_a_checkpoint(tmp_path, monkeypatch):
    def run(out, recipe=OWN, listener=None):
        return run_job(SegmentJob(jbgs.open_clip(FRAMES), tmp_path / out, recipe), Monitor(listener))["model_origin"]

    def interrupt(stage, done, total):
        if (stage, done) == ("train", 100):
            raise KeyboardInterrupt

    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        run("resumed", listener=interrupt)
    assert (run("resumed"), run("whole")) == ("resumed", "learnt")
    assert (tmp_path / "resumed/losses.csv").read_text() == (tmp_path / "whole/losses.csv").read_text()
    model = jbgs.load_model(tmp_path / "resumed/model.safetensors")
    np.testing.assert_allclose(
        jax.nn.sigmoid(model.params["decoder"]["kernel"][0, ..., :3]), FRAMES.mean(0) / 255, atol=2e-3
    )
    with pytest.raises(jbgs.InputError, match=r"needs its own network\.encoder, Sequential"):
        jbgs.segment(FRAMES, model)
    # The two optimisers are described alike, and only the traced program tells them apart.
    assert run("whole", jbgs.override(OWN, {"training.optimiser": optax.sgd(300.0, momentum=0.5)})) == "learnt"


def test_an_own_encoder_keeps_its_initialiser_beside_the_papers_decoder():
    recipe = jbgs.override(jbgs.PAPER, {"network.encoder": ENCODER})
    params = jax.jit(jbgs.init_params, static_argnums=(2, 3))(jax.random.key(0), recipe, *TINY)
    np.testing.assert_allclose(
        jbgs.encode(recipe, params, FRAMES)[:, 0], FRAMES.mean(axis=(1, 2, 3)) * 0.75 / 255, rtol=1e-5
    )
    assert abs(params["decoder"]["conv1"]["kernel"]).max() == pytest.approx(0.1, rel=0.01)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"network.decoder": Picture((3, 3))}, r"decoder must return the shape \('batch', 12, 15, 4\)"),
        ({"network.encoder": nn.Sequential([ENCODER, nn.BatchNorm(False)])}, "only parameters, but it has batch_stats"),
        ({"training.schedule": optax.constant_schedule(1.0)}, "a whole optimiser has its own rate"),
    ],
)
def test_a_part_that_does_not_fit_says_why(changes, message):
    with pytest.raises(ValueError, match=message):
        jbgs.fit(FRAMES, jbgs.override(OWN, changes))


@pytest.mark.parametrize(
    ("config", "oracle"),
    [
        (jbgs.Training(steps=5, learning_rate=0.1), optax.adam(optax.piecewise_constant_schedule(0.1, {4: 0.1}))),
        (jbgs.Training(schedule=optax.linear_schedule(1, 0, 5)), optax.adam(optax.linear_schedule(1, 0, 5))),
        (jbgs.Training(5, 0.1, "cosine", optimiser=optax.adamw), optax.adamw(optax.cosine_decay_schedule(0.1, 5))),
    ],
)
def test_steps_are_those_of_optax(config, oracle):
    def objective(params, batch):
        return jnp.mean((params - batch) ** 2), {"mean": batch.mean()}

    params, data = jnp.ones(()), jnp.arange(20.0)
    state, (_, values) = train.run(train.init(params, config), data, np.arange(20).reshape(5, 4), objective, config, 2)
    moments = oracle.init(params)
    for batch in data.reshape(5, 4):
        updates, moments = oracle.update(2 * (params - batch.mean()), moments, params)
        params += updates
    np.testing.assert_allclose(state.params, params, rtol=1e-5)
    np.testing.assert_allclose(values["mean"], [1.5, 5.5, 9.5, 13.5, 17.5])


def test_the_micro_batch_bounds_training_the_complexity_test_and_masks():
    batches = set()
    encoder = nn.Sequential([lambda x: batches.add(len(x)) or x, ENCODER])
    recipe = jbgs.override(OWN, {"network.encoder": encoder, "complexity": jbgs.ComplexityTest()})
    jbgs.segment(FRAMES, recipe, micro_batch=3)
    assert max(batches) == 2
