"""LASIESTA: Table 2 of the AE-NE paper."""

import sys

import jbgs
from jbgs.cli.experiments import main
from jbgs.datasets.lasiesta import LASIESTA

EXPERIMENT = jbgs.Experiment(
    dataset=LASIESTA,
    recipe=jbgs.PAPER,
    published={
        "ISI": 0.91,
        "ICA": 0.88,
        "IOC": 0.91,
        "IIL": 0.81,
        "IMB": 0.92,
        "IBS": 0.79,
        "OCL": 0.94,
        "ORA": 0.80,
        "OSN": 0.82,
        "OSU": 0.91,
        "fixed camera": 0.87,
        "IMC": 0.83,
        "ISM": 0.79,
        "OMC": 0.86,
        "OSM": 0.89,
        "overall": 0.86,
    },
)

if __name__ == "__main__":
    sys.exit(main(EXPERIMENT, __doc__))
