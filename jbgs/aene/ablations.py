"""Table 6 of the paper."""

from typing import Any

Ablations = dict[str, tuple[dict[str, Any], float | None]]
"""By row: the changes to a recipe, and the published F on CDnet."""
_NO_WEIGHTS, _NO_NOISE = {"loss.beta": 0.0}, {"decision.noise_weight": 0.0}
TABLE_6: Ablations = {
    "reference": ({}, 0.7841),
    "no-bootstrap": (_NO_WEIGHTS, 0.2771),
    "no-noise": (_NO_NOISE, 0.6220),
    "no-bootstrap-no-noise": (_NO_WEIGHTS | _NO_NOISE, 0.4557),
    "l2-no-noise": ({"loss.squared": True} | _NO_NOISE, 0.3384),
    "no-cleanup": ({"decision.cleanup": 0.0}, 0.7170),
    "always-simple": ({"complexity.threshold": 1.0}, 0.7397),
}
