"""Dynamic Fixed Share for photon-limited video. Pure."""

from jbgs.dfs import fixed_share
from jbgs.dfs.adaptive.config import Adaptive
from jbgs.dfs.adaptive.sweep import AdaptiveState
from jbgs.dfs.dynamics import Functions, Shifts, compass
from jbgs.dfs.estimates import Estimates
from jbgs.dfs.fixed_share import Problem, Sharing
from jbgs.dfs.poisson import Bank, Published, PublishedState
from jbgs.dfs.stream import State, init, run, smooth, step

__all__ = [
    "Adaptive", "AdaptiveState", "Bank", "Estimates", "Functions", "Problem", "Published", "PublishedState",
    "Sharing", "Shifts", "State", "compass", "fixed_share", "init", "run", "smooth", "step",
]  # fmt: skip
