"""Ablations on CDnet 2014: Table 6 of the AE-NE paper, or with `--recipe fast` those of that method."""

import sys

import jbgs
from jbgs.cli.experiments import main
from jbgs.datasets.cdnet import CDNET
from jbgs.fast.ablations import ROWS

NO_BOOTSTRAP, NO_NOISE = {"loss.beta": 0.0}, {"decision.noise_weight": 0.0}

# Each row's changes to the recipe, and its published F.
TABLE_6 = {
    "reference": ({}, 0.7841),
    "no-bootstrap": (NO_BOOTSTRAP, 0.2771),
    "no-noise": (NO_NOISE, 0.6220),
    "no-bootstrap-no-noise": (NO_BOOTSTRAP | NO_NOISE, 0.4557),
    "l2-no-noise": ({"loss.squared": True} | NO_NOISE, 0.3384),
    "no-cleanup": ({"decision.cleanup": 0.0}, 0.7170),
    "always-simple": ({"complexity.threshold": 1.0}, 0.7397),
}

EXPERIMENT = jbgs.Experiment(
    dataset=CDNET,
    recipe=jbgs.PAPER,
    ablations={row: changes for row, (changes, _) in TABLE_6.items()},
    published={row: f_measure for row, (_, f_measure) in TABLE_6.items()},
)
FAST_EXPERIMENT = jbgs.Experiment(dataset=CDNET, recipe=jbgs.FAST, ablations=ROWS)

if __name__ == "__main__":
    sys.exit(main(EXPERIMENT, __doc__, by_recipe={"fast": FAST_EXPERIMENT}))
