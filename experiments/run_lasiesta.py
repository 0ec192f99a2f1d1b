"""LASIESTA: Table 2 of the AE-NE paper."""

import sys

from jbgs.cli.experiments import main

if __name__ == "__main__":
    sys.exit(main("lasiesta", __doc__))
