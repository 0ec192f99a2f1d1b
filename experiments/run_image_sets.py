"""ClevrTex, ObjectsRoom and ShapeStacks: Table 4 of the AE-NE paper."""

import sys

import jbgs
from jbgs.cli.experiments import main
from jbgs.datasets.image_sets import IMAGE_SETS

EXPERIMENT = jbgs.Experiment(
    dataset=IMAGE_SETS,
    recipe=jbgs.IMAGE_SET,
    # The paper does not clean up masks of 64×64.
    changes_by_video={"ObjectsRoom": {"decision.cleanup": 0.0}, "ShapeStacks": {"decision.cleanup": 0.0}},
    published={"ClevrTex": 0.78, "ObjectsRoom": 0.84, "ShapeStacks": 0.83},
)

if __name__ == "__main__":
    sys.exit(main(EXPERIMENT, __doc__))
