"""`jbgs bench`, with the same options."""

import sys

from jbgs.cli import main

if __name__ == "__main__":
    sys.exit(main(["bench", *sys.argv[1:]]))
