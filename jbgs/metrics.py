"""Confusion counts and scores, for ground truth in CDnet's grey values."""

from typing import Any, Literal, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike, Bool, Integer

STATIC, SHADOW, OUTSIDE, UNKNOWN, MOTION = 0, 50, 85, 170, 255
Rule = Literal["cdnet", "paper"]
"""CDnet counts shadows as negatives; the AE-NE paper ignores them."""


class Counts(NamedTuple):
    """Arrays or Python integers. Shadow pixels stand apart, so that either rule can be applied later."""

    true_positive: Any
    """Marked pixels of objects."""
    false_positive: Any
    """Marked pixels of the background."""
    false_negative: Any
    """Unmarked pixels of objects."""
    true_negative: Any
    """Unmarked pixels of the background."""
    shadow_marked: Any
    """Marked pixels of shadows."""
    shadow_unmarked: Any
    """Unmarked pixels of shadows."""


def confusion(
    mask: Bool[ArrayLike, "*batch height width"], labels: Integer[ArrayLike, "*batch height width"]
) -> Counts:
    """The counts of each frame, for labels of 255 (object), 0 (background) and 50 (shadow). Others are not scored.

    A long video overflows int32, so add frames up in int64 or in Python.
    """
    mask, labels = jnp.asarray(mask, bool), jnp.asarray(labels)
    chex.assert_equal_shape([mask, labels])
    cases = (mask, MOTION), (mask, STATIC), (~mask, MOTION), (~mask, STATIC), (mask, SHADOW), (~mask, SHADOW)
    hits = [(marked & (labels == label)).astype(jnp.int32) for marked, label in cases]
    # One pass for all six, which XLA fuses. Separate sums would each store their operand.
    rows = jax.lax.reduce(hits, [jnp.int32(0)] * 6, lambda a, b: jax.tree.map(jnp.add, a, b), [hits[0].ndim - 1])
    return Counts(*(x.sum(axis=-1) for x in rows))


def _ratio(part: Any, whole: Any) -> Any:
    return part / (whole + (whole == 0))


def scores(counts: Counts, rule: Rule = "cdnet") -> dict[str, Any]:
    """CDnet's seven metrics, by name. A ratio of nothing to nothing is 0.

    By the rule "cdnet" shadows are background, and by "paper", the AE-NE paper's, they are not scored.
    """
    shadows = {"cdnet": 1.0, "paper": 0.0}[rule]
    tp, fn = 1.0 * counts.true_positive, 1.0 * counts.false_negative
    fp = counts.false_positive + shadows * counts.shadow_marked
    tn = counts.true_negative + shadows * counts.shadow_unmarked
    return {
        "recall": _ratio(tp, tp + fn),
        "specificity": _ratio(tn, tn + fp),
        "false_positive_rate": _ratio(fp, fp + tn),
        "false_negative_rate": _ratio(fn, tp + fn),
        "percent_wrong": 100 * _ratio(fn + fp, tp + fp + fn + tn),
        "precision": _ratio(tp, tp + fp),
        "f_measure": _ratio(2 * tp, 2 * tp + fp + fn),  # (13)
    }


def two_class_f_measure(counts: Counts) -> Any:
    """F of precision and recall each averaged over both classes: an approximation of BMC's closed tool."""
    tp, fp, fn, tn = (1.0 * x for x in counts[:4])
    recall = (_ratio(tp, tp + fn) + _ratio(tn, tn + fp)) / 2
    precision = (_ratio(tp, tp + fp) + _ratio(tn, tn + fn)) / 2
    return _ratio(2 * precision * recall, precision + recall)
