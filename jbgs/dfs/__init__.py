"""Dynamic Fixed Share for photon-limited video. Pure."""

from jbgs.dfs import fixed_share
from jbgs.dfs.adaptive import Adaptive
from jbgs.dfs.dynamics import Functions, Shifts, compass
from jbgs.dfs.fixed_share import Problem, Sharing
from jbgs.dfs.poisson import Bank, Estimates, Published, State
from jbgs.dfs.stream import init, run, step

__all__ = [
    "Adaptive", "Bank", "Estimates", "Functions", "Problem", "Published", "Sharing", "Shifts", "State",
    "compass", "fixed_share", "init", "run", "step",
]  # fmt: skip
