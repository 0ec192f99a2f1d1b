"""Section 5 of the DFS paper: an object that turns over a drifting background, at 5 counts or fewer."""

import sys

from jbgs.cli.poisson_experiment import main

if __name__ == "__main__":
    sys.exit(main(__doc__))
