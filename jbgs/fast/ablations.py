"""The changes that each turn one ingredient off."""

from typing import Any

ROWS: dict[str, dict[str, Any]] = {
    "reference": {},
    "no-registration": {"survey.registration": False},
    "no-exposure": {"survey.exposure": False},
    "no-time-evidence": {f"survey.voting.{name}": 0.0 for name in ("steadiness", "detail", "outlines")},
    "no-chroma": {"decision.chroma_floor": 1e3},
    "no-wide-luma": {"decision.wide_noise": 1e6},
    "no-shadows": {"decision.shadow": 0.0, "decision.same_texture": 0.0},
    "no-new-texture": {"decision.new_texture": 0.0},
    "no-bleed": {"decision.bleed": 0.0},
    "no-hole-filling": {"decision.holes": 0.0},
    "no-cleanup": {"decision.cleanup": 0.0},
}
