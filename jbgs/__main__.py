import sys

from jbgs.cli import main

sys.exit(main())
