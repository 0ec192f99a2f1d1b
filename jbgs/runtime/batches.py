"""Which frames each training step sees: a function of the seed and the step, so training can resume."""

import functools

import numpy as np
from jaxtyping import Int


@functools.lru_cache(maxsize=2)
def _epoch(seed: int, epoch: int, count: int) -> Int[np.ndarray, " frame"]:
    return np.random.default_rng([seed, epoch]).permutation(count).astype(np.int32)


def batch_numbers(seed: int, steps: range, count: int, batch_size: int) -> Int[np.ndarray, "step batch"]:
    """Shuffled epochs without their last partial batch. A batch larger than the video repeats frames."""
    per_epoch = max(count // batch_size, 1)
    rows = (_epoch(seed, s // per_epoch, count)[s % per_epoch * batch_size :][:batch_size] for s in steps)
    return np.stack([np.resize(row, batch_size) for row in rows])
