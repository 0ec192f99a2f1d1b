"""Recipes: every setting of a method, as one value."""

from typing import Any

from jbgs.aene.complexity import ComplexityTest
from jbgs.aene.decision import Threshold
from jbgs.aene.fast.evidence import Evidence
from jbgs.aene.fast.scene import Survey
from jbgs.aene.loss import LossSettings
from jbgs.aene.network import NetworkSettings
from jbgs.aene.train import Training
from jbgs.ops.settings import override, settings


@settings
class Recipe:
    network: NetworkSettings = NetworkSettings()
    loss: LossSettings = LossSettings()
    training: Training = Training()
    complexity: ComplexityTest | None = ComplexityTest()
    """None trains the stated plan for the stated steps, without the test of section 3.3."""
    decision: Threshold | Evidence = Threshold()
    survey: Survey | None = None
    """Find a still background first, for the autoencoder to start from. It goes with `Evidence`."""

    def __post_init__(self) -> None:
        if (self.survey is None) != isinstance(self.decision, Threshold):
            raise ValueError("A recipe has either a `Survey` and `Evidence`, or no survey and a `Threshold`.")


PAPER = Recipe()
"""AE-NE as published."""

IMAGE_SET = Recipe(
    network=NetworkSettings(plan="image_set"),
    loss=LossSettings(least_radius=0),
    training=Training(steps=500_000, learning_rate=2e-3, batch_size=128),
    complexity=None,
)
"""Section 4.5. The paper also turns the clean-up off for 64×64 images."""

FAST = Recipe(
    network=NetworkSettings(plan="thin", precision="float32"),
    loss=LossSettings(window_ratio=30, least_radius=1),
    training=Training(steps=300, learning_rate=5e-3, decay="cosine", batch_size=8),
    complexity=None,
    decision=Evidence(),
    survey=Survey(),
)
"""The default: see docs/fast.md."""

RECIPES = {"paper": PAPER, "fast": FAST}


def with_steps(recipe: Recipe, steps: int) -> Recipe:
    """The recipe with this many training steps, whichever model the complexity test chooses."""
    if recipe.complexity is not None:
        recipe = override(recipe, {"complexity.steps": steps, "complexity.epochs": 0})
    return override(recipe, {"training.steps": steps})


def settled(recipe: Recipe, is_complex: bool, frame_count: int) -> Recipe:
    """What a recipe with a complexity test becomes once the answer is known."""
    test = recipe.complexity
    if is_complex and test is not None:
        steps = max(test.steps, test.epochs * max(frame_count // recipe.training.batch_size, 1))
        recipe = override(recipe, {"network.plan": "complex", "training.steps": steps})
    return override(recipe, {"complexity": None})


Ablations = dict[str, tuple[dict[str, Any], float | None]]
"""By row: the changes to a recipe, and the published F on CDnet."""
_NO_WEIGHTS, _NO_NOISE = {"loss.beta": 0.0}, {"decision.noise_weight": 0.0}
_TABLE_6: Ablations = {
    "reference": ({}, 0.7841),
    "no-bootstrap": (_NO_WEIGHTS, 0.2771),
    "no-noise": (_NO_NOISE, 0.6220),
    "no-bootstrap-no-noise": (_NO_WEIGHTS | _NO_NOISE, 0.4557),
    "l2-no-noise": ({"loss.squared": True} | _NO_NOISE, 0.3384),
    "no-cleanup": ({"decision.cleanup": 0.0}, 0.7170),
    "always-simple": ({"complexity.threshold": 1.0}, 0.7397),
}
_FAST_ROWS: dict[str, dict[str, Any]] = {
    "reference": {},
    "no-registration": {"survey.registration": False},
    "no-exposure": {"survey.exposure": False},
    "no-time-evidence": {f"survey.voting.{name}": 0.0 for name in ("steadiness", "detail", "outlines")},
    "no-autoencoder": {"training.learning_rate": 0.0, "decision.learned_noise": 0.0},
    "no-chroma": {"decision.chroma_floor": 1e3},
    "no-wide-luma": {"decision.wide_noise": 1e6},
    "no-shadows": {"decision.shadow": 0.0, "decision.same_texture": 0.0},
    "no-new-texture": {"decision.new_texture": 0.0},
    "no-bleed": {"decision.bleed": 0.0},
    "no-hole-filling": {"decision.holes": 0.0},
    "no-cleanup": {"decision.cleanup": 0.0},
}
ABLATIONS: dict[str, Ablations] = {
    "paper": _TABLE_6,
    "fast": {row: (x, None) for row, x in _FAST_ROWS.items()},
}
