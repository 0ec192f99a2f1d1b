"""CDnet 2014: Tables 1 and 5 of the AE-NE paper."""

import sys

import jbgs
from jbgs.cli.experiments import main
from jbgs.datasets.cdnet import CDNET

EXPERIMENT = jbgs.Experiment(
    dataset=CDNET,
    # Any recipe will do, such as jbgs.override(jbgs.PAPER, {"loss.beta": 3.0}) or a jbgs.Method of your own.
    recipe=jbgs.PAPER,
    # Table 1: F by the paper's rule, which ignores shadows.
    published={
        "badWeather": 0.8337,
        "baseline": 0.8959,
        "cameraJitter": 0.9230,
        "dynamicBackground": 0.6225,
        "intermittentObjectMotion": 0.8231,
        "lowFramerate": 0.6771,
        "nightVideos": 0.5172,
        "PTZ": 0.8000,
        "shadow": 0.8947,
        "thermal": 0.7999,
        "turbulence": 0.8382,
        "overall": 0.7841,
    },
    # Table 5: seconds for the training, and for the masks.
    published_seconds={
        "highway": (173, 7),
        "blizzard": (783, 125),
        "zoomInZoomOut": (2716, 5),
        "continuousPan": (14221, 37),
    },
)

if __name__ == "__main__":
    sys.exit(main(EXPERIMENT, __doc__))
