"""The methods that come with jbgs, by the names that the commands know them by."""

from jbgs.aene.recipe import PAPER
from jbgs.fast.recipe import FAST
from jbgs.method import Method

RECIPES: dict[str, Method] = {"paper": PAPER, "fast": FAST}
