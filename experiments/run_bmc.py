"""BMC 2012: Table 3 of the AE-NE paper."""

import sys

import jbgs
from jbgs.cli.experiments import main
from jbgs.datasets.bmc import BMC

# The usual F-measure, and that of BMC's own tool.
TABLE_3 = {
    "Video_001": (0.81, 0.90),
    "Video_002": (0.72, 0.86),
    "Video_003": (0.78, 0.89),
    "Video_004": (0.78, 0.89),
    "Video_005": (0.60, 0.80),
    "Video_006": (0.73, 0.87),
    "Video_007": (0.32, 0.51),
    "Video_008": (0.84, 0.92),
    "Video_009": (0.77, 0.89),
    "overall": (0.71, 0.84),
}

EXPERIMENT = jbgs.Experiment(
    dataset=BMC,
    recipe=jbgs.PAPER,
    published={name: usual for name, (usual, _) in TABLE_3.items()},
    published_two_class={name: two_class for name, (_, two_class) in TABLE_3.items()},
    # Table 5: seconds for the training, and for the masks.
    published_seconds={"Video_009": (197, 578)},
)

if __name__ == "__main__":
    sys.exit(main(EXPERIMENT, __doc__))
