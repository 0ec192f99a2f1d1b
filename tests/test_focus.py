"""Judging only the rows and columns of a large frame in which something differs."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import backdrop, f_measure, with_noise

import jbgs
from jbgs.fast import decider
from jbgs.fast.decision import NOTHING
from jbgs.fast.focus import focused

SIZE, LARGE = (201, 250), (1080, 1920)
EMPTY = np.moveaxis(backdrop(SIZE), -1, 0).astype(np.float32).round() / 255
PRIOR = np.concatenate([EMPTY, np.full((3, *SIZE), 0.002, np.float32)])


@jax.jit
def seen_and_area(picture, config=jbgs.FAST.decision):
    """The difference of each pixel that was judged, and how many pixels the judge was given."""
    return focused(lambda x, y: ((x - y[:3])[0], jnp.full_like(x[0], x[0].size)), picture, PRIOR, LARGE, config)


@pytest.mark.parametrize("seed", range(30))
def test_all_that_differs_is_judged_with_its_surroundings_and_comes_back_to_its_place(seed):
    rng, picture, near = np.random.default_rng(seed), EMPTY.copy(), np.zeros(SIZE, bool)
    spots = np.clip(rng.integers(-30, np.add(SIZE, 30), (seed % 5, 2)), 0, np.subtract(SIZE, 1))
    for row, column in spots:
        picture[0, row, column] += rng.uniform(0.05, 0.1)
        near[max(row - 16, 0) : row + 17, max(column - 16, 0) : column + 17] = True
    seen, area = map(np.asarray, seen_and_area(picture))
    judged = seen != NOTHING
    assert judged[near].all() and judged.any() == bool(len(spots))
    np.testing.assert_array_equal(seen[judged], (picture - EMPTY)[0][judged])
    if len(spots) in (1, 2):
        assert area.max() <= near.size / 4


def test_a_higher_sensitivity_has_fainter_changes_judged():
    picture = EMPTY + np.float32(0.01)
    assert (seen_and_area(picture, jbgs.Decision())[0] == NOTHING).all()
    assert (seen_and_area(picture, jbgs.Decision(sensitivity=2.0))[0] != NOTHING).all()


@jax.jit
def both_masks(picture, prior):
    return focused(decider.foreground, picture, prior, LARGE, jbgs.FAST.decision) > 0, decider.foreground(
        picture, prior
    ) > 0


@pytest.mark.parametrize("noise", [0, 1, 4])
def test_the_decider_finds_as_much_as_in_the_whole_picture_however_faint(noise):
    ground, truth, scores = 120 + 0.03 * backdrop(SIZE), np.zeros(SIZE, bool), []
    truth[60:85, 70:90] = truth[62:66, 200:204] = True
    deviations = noise / 255 * np.array([0.6, 0.9, 0.1])[:, None, None] + np.zeros((3, *SIZE))
    prior = np.concatenate([np.moveaxis(ground, -1, 0) / 255, deviations])
    for contrast in 2, 3, 4, 5, 6, 8, 12, 20, 60:
        frame = with_noise(np.where(truth[..., None], ground.mean() - contrast, ground), noise)
        scores.append([f_measure(x, truth) for x in both_masks(np.moveaxis(frame, -1, 0) / 255, prior)])
    own, whole = np.transpose(scores)
    assert own[-1] > 0.95 and (own > whole - 0.1).all(), (own, whole)
