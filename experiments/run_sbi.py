"""SBI 2015, whose backgrounds are hidden much of the time."""

import sys

from jbgs.cli.experiments import main

if __name__ == "__main__":
    sys.exit(main("sbi", __doc__))
