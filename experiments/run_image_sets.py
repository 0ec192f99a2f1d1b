"""ClevrTex, ObjectsRoom and ShapeStacks: Table 4 of the AE-NE paper."""

import sys

from jbgs.cli.experiments import main

if __name__ == "__main__":
    sys.exit(main("image_sets", __doc__))
