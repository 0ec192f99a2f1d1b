"""Section 5 of the DFS paper: an object that turns over a drifting background, at 5 counts or fewer."""

import sys

import jbgs
from jbgs import dfs
from jbgs.cli.poisson_experiment import main

SIZE = 150, 150
# Nine experts in each bank: standing still, and eight directions. The scene wraps around at its borders.
DRIFTS, MOTIONS, STILL = dfs.compass(1 / 50, periodic=True), dfs.compass(1, periodic=True), dfs.compass()

# The figures show the first. The best moving average is added to the table as the baseline.
METHODS: dict[str, dfs.Published | dfs.Adaptive] = {
    "DFS as published": jbgs.override(dfs.Published(), {"background.dynamics": DRIFTS, "foreground.dynamics": MOTIONS}),
    "DFS without dynamics": jbgs.override(
        dfs.Published(), {"background.dynamics": STILL, "foreground.dynamics": STILL}
    ),
    "DFS, adaptive": dfs.Adaptive(background_dynamics=DRIFTS, foreground_dynamics=MOTIONS),
}

if __name__ == "__main__":
    sys.exit(main(METHODS, SIZE, __doc__))
