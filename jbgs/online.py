"""The causal form of `fast`, as pure functions: each mask comes from its frame and the earlier ones."""

from jbgs.fast.online.state import State
from jbgs.fast.online.stream import init, run, step

__all__ = ["State", "init", "run", "step"]
