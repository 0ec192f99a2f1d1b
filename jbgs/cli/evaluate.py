"""`jbgs evaluate`."""

import argparse
import json

from jbgs.cli.console import print_table
from jbgs.cli.process import say
from jbgs.datasets.cdnet import holds_labels
from jbgs.errors import InputError
from jbgs.evaluation.api import evaluate
from jbgs.evaluation.formats import FORMATS
from jbgs.evaluation.scoring import score_folder, truth_for_masks
from jbgs.evaluation.tables import metrics_table, table_of


def run(arguments: argparse.Namespace) -> int:
    if not holds_labels(arguments.groundtruth):
        scores = evaluate(arguments.masks, arguments.groundtruth, arguments.out)
        table = table_of(scores)
    elif arguments.out:
        raise InputError(f"--out: is for a whole dataset, but {arguments.groundtruth} is one video")
    else:
        scores = score_folder(arguments.masks, truth_for_masks(arguments.masks, arguments.groundtruth))
        table = metrics_table(scores)
    if arguments.json:
        print(json.dumps(scores, indent=1))
    elif arguments.format:
        print(FORMATS[arguments.format][1](table), end="")
    else:
        print_table(table)
    for name, cause in scores.get("failed", {}).items():
        say(f"error: {name}: {cause}")
    return 1 if scores.get("failed") else 0
