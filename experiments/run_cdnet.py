"""CDnet 2014: Tables 1 and 5 of the AE-NE paper."""

import sys

from jbgs.cli.experiments import main

if __name__ == "__main__":
    sys.exit(main("cdnet", __doc__))
