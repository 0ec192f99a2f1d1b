"""SBI 2015, whose backgrounds are hidden much of the time. The AE-NE paper has no figures for it."""

import sys

import jbgs
from jbgs.cli.experiments import main
from jbgs.datasets.sbi import SBI

EXPERIMENT = jbgs.Experiment(dataset=SBI, recipe=jbgs.PAPER)

if __name__ == "__main__":
    sys.exit(main(EXPERIMENT, __doc__))
