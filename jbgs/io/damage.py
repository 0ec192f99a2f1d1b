"""Where an input is damaged, and how the user is told."""

from collections.abc import Sequence
from typing import NamedTuple

_NEAR_FRAMES = 3
"""One fault is often reported twice, by the container and by the decoder, up to this many frames apart."""


class Damage(NamedTuple):
    """A stretch of a file, in frames from 1. Frames that are missing lay just before it."""

    file: str
    first_frame: int
    last_frame: int
    seconds: float | None
    """About when it begins, since the recording began."""
    cause: str

    def __str__(self) -> str:
        frames = f"frames {self.first_frame} to " if self.first_frame < self.last_frame else "frame "
        time = "" if self.seconds is None else f" ({self.seconds:.2f} s)"
        return f"{self.file}, {frames}{self.last_frame}{time}: {self.cause}"


def add_damage(damage: list[Damage], new: Damage) -> None:
    """Append a place, or join it to the last one if that is near."""
    if damage and damage[-1].file == new.file and new.first_frame - damage[-1].last_frame <= _NEAR_FRAMES:
        old = damage.pop()
        cause = old.cause if new.cause in old.cause else f"{old.cause}; {new.cause}"
        new = old._replace(last_frame=new.last_frame, cause=cause)
    damage.append(new)


def notices(damage: Sequence[Damage], left_out: Sequence[object], most: int = 5) -> list[str]:
    """What to tell the user of an input, in a few lines."""
    lines = [f"damaged: {place}" for place in damage[:most]]
    if len(damage) > most:
        lines.append(f"damaged: {len(damage) - most} more places")
    if left_out:
        more = f" and {len(left_out) - most} more" if len(left_out) > most else ""
        lines.append(f"left out, as no part of the recording: {', '.join(map(str, left_out[:most]))}{more}")
    return lines
