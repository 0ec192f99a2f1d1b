"""BMC 2012: Table 3 of the AE-NE paper."""

import sys

from jbgs.cli.experiments import main

if __name__ == "__main__":
    sys.exit(main("bmc", __doc__))
