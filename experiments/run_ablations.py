"""Ablations on CDnet 2014: Table 6 of the AE-NE paper, or those of the `fast` recipe."""

import sys

from jbgs.cli.experiments import main

if __name__ == "__main__":
    sys.exit(main("ablations", __doc__))
