"""`jbgs evaluate`."""

import argparse
import json

from rich import box
from rich.table import Table

from jbgs.cli.console import console
from jbgs.evaluation.scoring import score_folder, truth_for_masks


def run(arguments: argparse.Namespace) -> None:
    scores = score_folder(arguments.masks, truth_for_masks(arguments.masks, arguments.groundtruth))
    if arguments.json:
        print(json.dumps(scores, indent=1))
        return
    table = Table(f"{scores['scored_frames']} frames", "CDnet's rule", "AE-NE paper's rule", box=box.SIMPLE_HEAD)
    for name in (name for name in scores if f"{name}_paper" in scores):
        table.add_row(name, f"{scores[name]:.4f}", f"{scores[f'{name}_paper']:.4f}")
    console().print(table)
