"""The changes that each turn one ingredient off."""

from typing import Any

ROWS: dict[str, dict[str, Any]] = {
    "reference": {},
    "no-registration": {"survey.registration": False},
    "no-exposure": {"survey.exposure": False},
    "no-time-evidence": {f"survey.voting.{name}": 0.0 for name in ("steadiness", "detail", "outlines")},
    "one-look": {"survey.looks": 1},
    "no-cleaning": {"survey.cleaning": False},
    "no-detail": {"survey.detail": False},
    "no-cleanup": {"decision.cleanup": 0.0},
}
