"""The paper's settings in format version 1, which named them by class and had fewer fields."""

from typing import Any

Stored = dict[str, Any]
_GROUPS: dict[str, tuple[str, str, Stored]] = {
    "network": ("NetworkSettings", "paper.network", {"latents": 16, "encoder": None, "decoder": None}),
    "loss": ("LossSettings", "paper.loss", {"function": None}),
    "training": ("Training", "training", {"schedule": None, "optimiser": None}),
    "complexity": ("ComplexityTest", "paper.complexity", {"is_complex": None}),
    "decision": ("Threshold", "paper.decision", {}),
}
"""By field of the recipe: its old name, its tag, and the values that version 1 implied for newer fields."""


def upgraded(old: Stored) -> Stored:
    """Settings of version 1 in today's form."""
    groups = {name: old[name] and old[name] | added | {"type": tag} for name, (_, tag, added) in _GROUPS.items()}
    return {"type": "paper", **groups}


def downgraded(new: Stored) -> Stored | None:
    """Settings as version 1 would have stored them, or None if it could not."""
    new = new | {"complexity": new["complexity"] and new["complexity"] | {"is_complex": None}}
    old: Stored = {"type": "Recipe", "survey": None}
    for name, (old_name, _, added) in _GROUPS.items():
        old[name] = new[name] and {key: x for key, x in new[name].items() if key not in added} | {"type": old_name}
    return old if upgraded(old) == new else None
