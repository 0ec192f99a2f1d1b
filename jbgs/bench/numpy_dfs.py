"""Algorithm 1 of the DFS paper in plain NumPy: the peer of the benchmarks, and the oracle of the tests."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from jbgs.dfs import Bank, Published, Shifts

Prox = Callable[[np.ndarray, float, float], np.ndarray]
"""Of an image, a TV weight and a lower bound."""


def total_variation(x: np.ndarray) -> float:
    return np.sqrt(np.diff(x, axis=0, append=x[-1:]) ** 2 + np.diff(x, axis=1, append=x[:, -1:]) ** 2).sum()


def _shift(x: np.ndarray, velocity: tuple[float, float]) -> np.ndarray:
    """With periodic borders; a part of a pixel by the quartic through five pixels."""
    for axis, v in enumerate(velocity):
        if v == round(v):
            x = np.roll(x, round(v), axis)
        else:
            weights = np.linalg.solve(np.vander(np.arange(-2, 3), increasing=True).T, v ** np.arange(5))
            x = sum(float(w) * np.roll(x, k, axis) for k, w in enumerate(weights, -2))  # type: ignore[assignment]
    return x


class _Experts:
    def __init__(self, bank: Bank, start: np.ndarray, prox: Prox) -> None:
        assert isinstance(bank.dynamics, Shifts) and bank.dynamics.periodic
        self.bank, self.prox, self.velocities = bank, prox, bank.dynamics.velocities
        self.hats = [start] * len(self.velocities)
        self.weights = np.full(len(self.hats), 1 / len(self.hats))

    def step(
        self, t: int, fits: list[float], gradients: list[np.ndarray], shrink: float
    ) -> tuple[np.ndarray, np.ndarray]:
        bank = self.bank
        losses = np.array([fit + bank.penalty * total_variation(x) for fit, x in zip(fits, self.hats, strict=True)])
        tilde = self.weights * np.exp(-bank.sharing.rate * (losses - losses.min()))
        weights = bank.sharing.share / len(tilde) * tilde.sum() + (1 - bank.sharing.share) * tilde
        self.weights = weights / weights.sum()
        size = max(bank.step_size, 1 / (t + 10))
        tildes = [
            self.prox(x - size * g, size * bank.penalty, bank.lower) for x, g in zip(self.hats, gradients, strict=True)
        ]
        self.hats = [_shift(x, v) for x, v in zip(tildes, self.velocities, strict=True)]
        if shrink:
            self.hats = [np.sign(x) * np.maximum(np.abs(x) - shrink, 0) for x in self.hats]
        mixing = self.weights.astype(tildes[0].dtype)
        return np.tensordot(mixing, tildes, 1), np.tensordot(mixing, self.hats, 1)


def algorithm_1(frames: Iterable[np.ndarray], config: Published, prox: Prox) -> Iterator[dict[str, np.ndarray]]:
    gamma = config.stability
    for t, y in enumerate(frames, 1):
        if t == 1:
            back = _Experts(config.background, np.ones_like(y), prox)
            fore = _Experts(config.foreground, np.zeros_like(y), prox)
        fits = [np.sum(b - y * np.log(b + gamma)) for b in back.hats]
        beta, next_beta = back.step(t, fits, [1 - y / (b + gamma) for b in back.hats], 0)
        fits = [np.sum(f - y * np.log(f / (beta + gamma) + 1)) for f in fore.hats]
        phi, next_phi = fore.step(t, fits, [1 - y / (f + beta + gamma) for f in fore.hats], config.soft_threshold)
        yield {
            "background": beta,
            "foreground": phi,
            "predicted_background": next_beta,
            "predicted_foreground": next_phi,
            "background_weights": back.weights,
            "foreground_weights": fore.weights,
        }
