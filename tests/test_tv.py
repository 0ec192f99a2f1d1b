import jax
import numpy as np
import pytest
from scipy.optimize import minimize

import jbgs

SHAPE = 9, 11
IMAGE = (np.random.default_rng(0).normal(0, 0.3, SHAPE) + (np.arange(SHAPE[1]) > 4)).astype(np.float32)
prox = jax.jit(jbgs.tv_prox, static_argnums=2, static_argnames="isotropic")


def difference(n):
    return np.eye(n, k=1) - np.diag([1.0] * (n - 1) + [0])


DOWN, ACROSS = np.kron(difference(9), np.eye(11)), np.kron(np.eye(9), difference(11))


def objective(x, weight, isotropic, smoothing=1e-12):
    """The value and its gradient, with the absolute value rounded off."""
    a, b = DOWN @ x, ACROSS @ x
    lengths = [np.sqrt(squares + smoothing**2) for squares in ([a * a + b * b] * 2 if isotropic else [a * a, b * b])]
    value = np.sum((x - IMAGE.ravel()) ** 2) / 2 + weight * np.sum(lengths[:1] if isotropic else lengths)
    return value, x - IMAGE.ravel() + weight * (DOWN.T @ (a / lengths[0]) + ACROSS.T @ (b / lengths[1]))


@pytest.mark.parametrize("isotropic", [True, False])
@pytest.mark.parametrize("bounds", [(-np.inf, np.inf), (0.1, 0.8)])
def test_reaches_the_objective_of_a_quasi_newton_solver(isotropic, bounds):
    x = IMAGE.ravel().astype(float)
    for smoothing in 10.0 ** -np.arange(1, 7):
        options = {"ftol": 1e-15, "gtol": 1e-10, "maxiter": 2000}
        x = minimize(
            objective, x, (0.2, isotropic, smoothing), "L-BFGS-B", True, bounds=[bounds] * x.size, options=options
        ).x
    ours = np.asarray(prox(IMAGE, 0.2, 1000, lower=bounds[0], upper=bounds[1], isotropic=isotropic)[0], float)
    assert bounds[0] - 1e-7 <= ours.min() and ours.max() <= bounds[1] + 1e-7
    np.testing.assert_allclose(objective(ours.ravel(), 0.2, isotropic)[0], objective(x, 0.2, isotropic)[0], rtol=1e-4)


def test_a_batch_has_its_own_weights_and_zero_changes_nothing():
    batch = prox(np.stack([IMAGE, IMAGE]), np.array([0.0, 0.2], np.float32)[:, None, None], 20)[0]
    np.testing.assert_array_equal(batch[0], IMAGE)
    np.testing.assert_allclose(batch[1], prox(IMAGE, 0.2, 20)[0], atol=1e-6)


def test_a_warm_start_stays_at_the_solution():
    solution, dual = prox(IMAGE, 0.2, 1000)
    assert (
        np.abs(prox(IMAGE, 0.2, 2, dual=dual)[0] - solution).max()
        < 1e-3
        < np.abs(prox(IMAGE, 0.2, 2)[0] - solution).max()
    )


def test_the_mean_is_kept_so_its_gradient_is_uniform():
    gradient = jax.jit(jax.grad(lambda x: jbgs.tv_prox(x, 0.2, 6)[0].sum()))(IMAGE)
    np.testing.assert_allclose(gradient, 1, atol=1e-4)
