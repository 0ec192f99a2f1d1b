"""The operations and DFS in float64, and their gradients against finite differences."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jbgs
from jbgs import dfs
from jbgs.ops import conv, order, resample, windows, winograd
from jbgs.ops.fusion import quick_compilation
from jbgs.ops.tiling import Axis

SHAPE = 2, 6, 7
GRID = Axis(6, 5, 3, 2), Axis(7, 5, 3, 2)
KERNEL = np.random.default_rng(1).normal(size=(5, 5, 1, 2)).astype(np.float32)
POINTS = np.random.default_rng(2).uniform(-2, 2, (2, 9))
ONE_DRIFT = dfs.Shifts(((0.0, 0.0), (0.3, -1.0)))
PUBLISHED = jbgs.override(
    dfs.Published(iterations=2), {"background.dynamics": ONE_DRIFT, "foreground.dynamics": ONE_DRIFT}
)
ADAPTIVE = dfs.Adaptive(background_dynamics=ONE_DRIFT, foreground_dynamics=ONE_DRIFT, iterations=2)
GREY = np.full((*SHAPE, 4), 0.31)
INPUTS = {
    "random": np.random.default_rng(0).uniform(0.5, 4, SHAPE),
    "flat": np.full(SHAPE, 2.0),
    "zero": np.zeros(SHAPE),
}


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


def there_and_back(formulation):
    return lambda x: conv.conv_transpose(conv.conv(x[..., None], KERNEL, GRID, formulation), KERNEL, GRID, formulation)


def coloured(x, channels):
    return jnp.stack([x / (4 + i) for i in range(channels)], axis=-1)


def tracked(x):
    problem = dfs.Problem(lambda a, y: jnp.sum((a - y) ** 2), lambda a, y: (a + y) / 2, ONE_DRIFT)
    return dfs.fixed_share.run(dfs.fixed_share.init(x[0], 2), x, problem, dfs.Sharing(inherit=True))[1].predicted


def scene_by(config):
    def scene(counts):
        found = dfs.run(dfs.init(SHAPE[1:], config), counts, config)[1]
        return found.background + found.predicted_foreground

    return scene


# By name: the function, and the inputs at which it has several kinks at once, so that differences say nothing.
FUNCTIONS = {
    "total_variation": (jbgs.total_variation, []),
    "anisotropic": (lambda x: jbgs.total_variation(x, isotropic=False), []),
    "tv_prox": (lambda x: jbgs.tv_prox(x, 0.1 + x.mean() / 9, 3)[0], []),
    "bounded tv_prox": (lambda x: jbgs.tv_prox(x, 0.2, 5, lower=-1, upper=3, isotropic=False)[0], []),
    "box_mean": (lambda x: jbgs.box_mean(x, 2), []),
    "local_max": (lambda x: windows.local_max(x, 1), ["flat", "zero"]),
    "median": (order.median, []),
    "blur": (lambda x: resample.blur(x, 1.0, (3, 4)), []),
    "resize": (lambda x: resample.resize(resample.resize(x, (4, 5)), (9, 8)), []),
    "gradient": (lambda x: jnp.add(*resample.gradient(x)), []),
    "sample": (lambda x: resample.sample(x, POINTS[0] + x.mean() / 9, jnp.asarray(POINTS[1]), 1.0)[0], []),
    "matmul": (there_and_back("matmul"), []),
    "subpixel": (there_and_back("subpixel"), []),
    "winograd": (lambda x: winograd.conv(x[..., None], jnp.asarray(KERNEL, x.dtype), GRID), []),
    "pixel_error": (lambda x: jbgs.pixel_error(coloured(x, 4), coloured(x, 3) ** 2, jbgs.LossSettings()), []),
    "noise loss": (
        lambda x: jbgs.loss(jnp.asarray(GREY).at[..., 3].set(x / 4), GREY[..., :3] + 0.1, jbgs.LossSettings()),
        [],
    ),
    "threshold": (lambda x: jbgs.threshold(coloured(x, 3), GREY[..., 3], jbgs.Threshold()), ["zero"]),
    "score": (lambda x: jbgs.score(GREY[..., :3], coloured(x + 0.01, 4), jbgs.Threshold()), []),
    "variation": (lambda x: jbgs.background_variation(coloured(x, 3)), ["flat", "zero"]),
    "fixed_share": (tracked, []),
    "published": (scene_by(PUBLISHED), []),
    "adaptive": (scene_by(ADAPTIVE), ["flat", "zero"]),
}


@pytest.mark.parametrize("name", [pytest.param(x, marks=[pytest.mark.slow] * (x == "adaptive")) for x in FUNCTIONS])
def test_gradients_are_finite_and_match_central_differences(name):
    function, kinks = FUNCTIONS[name]

    @functools.partial(jax.jit, compiler_options=quick_compilation(runs_often=False))
    @jax.value_and_grad
    def both(x):
        result = function(x).ravel()
        assert result.dtype == np.float64
        return result @ np.cos(np.arange(result.size))

    for kind, x in INPUTS.items():
        gradient = both(x)[1]
        assert np.isfinite(gradient).all(), kind
        for direction in np.random.default_rng(3).normal(size=(3, *SHAPE)) if kind not in kinks else []:
            slope = (both(x + 1e-7 * direction)[0] - both(x - 1e-7 * direction)[0]) / 2e-7
            assert np.vdot(gradient, direction) == pytest.approx(float(slope), rel=1e-4, abs=1e-5), kind


@pytest.mark.parametrize("config", [ADAPTIVE, PUBLISHED], ids=["adaptive", "published"])
def test_a_float32_state_goes_on_in_float32_with_float64_settings(config):
    state = jax.tree.map(lambda x: np.asarray(x, np.float32), dfs.init(SHAPE[1:], config))
    result = jax.eval_shape(dfs.run, state, INPUTS["random"], jax.tree.map(np.float64, config))
    assert {x.dtype.name for x in jax.tree.leaves(result)} == {"float32", "bool"}
