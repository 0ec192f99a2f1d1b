"""The methods that come with jbgs, by the names that the commands know them by."""

from jbgs.aene import ablations as paper_ablations
from jbgs.aene.recipe import PAPER
from jbgs.fast import ablations as fast_ablations
from jbgs.fast.recipe import FAST
from jbgs.method import Method

RECIPES: dict[str, Method] = {"paper": PAPER, "fast": FAST}
ABLATIONS: dict[str, paper_ablations.Ablations] = {
    "paper": paper_ablations.TABLE_6,
    "fast": {row: (changes, None) for row, changes in fast_ablations.ROWS.items()},
}
