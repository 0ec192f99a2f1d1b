import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import f_measure

import jbgs
from jbgs import dfs
from jbgs.bench import numpy_dfs
from jbgs.datasets.synthetic import photon_scene, shifted
from jbgs.evaluation.poisson_study import PAPER, rmse, tracking
from jbgs.ops.fusion import quick_compilation

run = jax.jit(dfs.run, compiler_options=quick_compilation())
QUICK = quick_compilation(runs_often=False)


def estimates(counts, config):
    return jax.device_get(run(dfs.init(counts.shape[1:], config), counts.astype(np.float32), config)[1])


def projected_gradient_prox(image, weight, lower):
    """The dual iteration without momentum, in float64, to convergence."""
    dual = np.zeros((2, *image.shape))
    for _ in range(400):
        x = np.maximum(image + dual.sum(0) - np.roll(dual[0], 1, 0) - np.roll(dual[1], 1, 1), lower)
        dual += np.stack([np.diff(x, axis=0, append=x[-1:]), np.diff(x, axis=1, append=x[:, -1:])]) / 4.1
        dual /= np.maximum(np.hypot(*dual) / weight, 1)
    return x


def test_steps_match_a_numpy_transcription_of_algorithm_1():
    counts = np.random.default_rng(0).poisson(2, (4, 8, 9)).astype(float)
    ours = estimates(counts, jbgs.override(PAPER, {"iterations": 400}))
    for t, expected in enumerate(numpy_dfs.algorithm_1(counts, PAPER, projected_gradient_prox)):
        for name, value in expected.items():
            np.testing.assert_allclose(getattr(ours, name)[t], value, atol=3e-4, err_msg=name)


def test_the_papers_experiment():
    scene = photon_scene(seed=1)
    found = estimates(scene.counts, PAPER)
    followed = tracking(found, 200)
    assert f_measure(found.mask[200:], scene.masks[200:]) >= 0.98
    assert min(followed["background_lead"], followed["foreground_lead"]) >= 0.95
    assert followed["turn_delay"] <= 10


def test_fixed_share_follows_a_switch_between_a_users_dynamics():
    dynamics = dfs.Functions((lambda x: x + 1, lambda x: x - 1))
    problem = dfs.Problem(lambda x, y: jnp.sum((x - y) ** 2), lambda x, y: (x + y) / 2, dynamics)
    path = np.r_[0:20, 20:0:-1].astype(np.float32)[:, None]
    _, info = dfs.fixed_share.run(dfs.fixed_share.init([0.0], 2), path, problem, dfs.Sharing(1.0, 0.02))
    np.testing.assert_allclose(np.asarray(info.weights)[[18, 38]], [[0.99, 0.01], [0.01, 0.99]], atol=1e-3)
    np.testing.assert_allclose(np.asarray(info.predicted)[[18, 38]], path[[19, 39]], atol=0.05)


def test_shifts_move_by_whole_and_parts_of_pixels_and_open_borders_do_not_wrap():
    y, x = np.mgrid[:16, :16] * 2 * np.pi / 16
    image, velocities = (np.sin(x) + np.cos(y)).astype(np.float32), ((2.0, -1.0), (0.3, -1.4))
    moved = dfs.Shifts(velocities, periodic=True)(jnp.stack([image] * 2))
    np.testing.assert_allclose(moved, [shifted(image, *v) for v in velocities], atol=5e-4)
    assert dfs.Shifts(((0.0, 1.0),))(jnp.array([[[1.0, 2, 3]]])).tolist() == [[[1, 1, 2]]]


@pytest.mark.parametrize(
    "config", [pytest.param(dfs.Adaptive(), marks=pytest.mark.slow), dfs.Published()], ids=["adaptive", "published"]
)
def test_steps_chunks_a_saved_state_and_a_batch_all_agree(config, tmp_path):
    counts = np.random.default_rng(0).poisson(2, (2, 12, 10, 20)).astype(np.float32)
    start = dfs.init((10, 20), config)
    whole = jax.jit(jax.vmap(lambda y: dfs.run(start, y, config)[1].background), compiler_options=QUICK)(counts)[1]
    state, first = run(start, counts[1, :6], config)
    jbgs.save_state(tmp_path / "state", state)
    state, rest = jbgs.load_state(tmp_path / "state"), []
    step = jax.jit(dfs.step, compiler_options=QUICK)
    for frame in counts[1, 6:]:
        state, found = step(state, frame, config)
        rest.append(found.background)
    np.testing.assert_allclose(np.concatenate([first.background, rest]), whole, atol=1e-4)


@pytest.mark.slow
def test_60_000_frames_bring_no_nan_and_no_drift():
    rates, rng = np.linspace(0.5, 4, 144, dtype=np.float32).reshape(12, 12), np.random.default_rng(0)
    state, errors = dfs.init((12, 12)), []
    for _ in range(12):
        state, found = run(state, rng.poisson(rates, (5000, 12, 12)).astype(np.float32))
        errors.append(rmse(found.background[500:], rates))
    assert max(errors) < 1.2 * min(errors) < 0.15
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(state))


FORMS = pytest.mark.parametrize("config", [dfs.Adaptive(), dfs.Published()], ids=["adaptive", "published"])


@FORMS
def test_frames_and_pixels_that_are_not_numbers_count_as_not_observed(config):
    counts = np.random.default_rng(0).poisson(2, (60, 10, 20)).astype(np.float32)

    def last(counts):
        state = dfs.init((10, 20), config)
        for chunk in counts.reshape(10, 6, 10, 20):
            state, found = run(state, chunk, config)
            assert all(np.isfinite(x).all() for x in jax.tree.leaves((state, found)))
        return found.background[-1]

    clean = last(counts)
    counts[0], counts[20:26], counts[30, :5], counts[40, 3, 3], counts[50:, 5, 5] = (
        np.nan,
        np.nan,
        np.inf,
        -3e38,
        np.nan,
    )
    assert rmse(last(counts), clean) < 0.1


def test_only_the_adaptive_form_can_use_later_frames():
    with pytest.raises(jbgs.InputError, match=r"not dfs\.Published; use dfs\.run"):
        dfs.smooth(dfs.init((10, 20), dfs.Published()), np.ones((2, 10, 20)), dfs.Published())


def test_a_state_of_another_form_or_with_other_experts_is_named():
    state, frame = dfs.init((10, 20), dfs.Published()), np.ones((10, 20))
    with pytest.raises(jbgs.InputError, match="Adaptive cannot go on from this PublishedState"):
        dfs.run(state, frame[None])
    with pytest.raises(jbgs.InputError, match="Published cannot go on from this AdaptiveState"):
        jax.jit(dfs.step)(dfs.init((10, 20)), frame, dfs.Published())
    with pytest.raises(jbgs.InputError, match=r"has 9 \+ 9 experts, but the config has 9 \+ 17"):
        dfs.step(state, frame, jbgs.override(dfs.Published(), {"foreground.dynamics": dfs.compass(1, 2)}))


@FORMS
def test_a_batch_of_states_keeps_its_form_in_a_file(config, tmp_path):
    states = jax.tree.map(lambda x: np.stack([x, x + 1]), dfs.init((10, 20), config))
    jbgs.save_state(tmp_path / "states", states)
    jax.tree.map(np.testing.assert_array_equal, jbgs.load_state(tmp_path / "states"), states)
