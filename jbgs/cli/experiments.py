"""The options of the scripts in `experiments/`. The work and its imports come after parsing."""

import argparse
import importlib
from collections.abc import Sequence
from pathlib import Path

from jbgs.cli.options import SEED, add_training_options, number
from jbgs.cli.process import run_command


def _parser(name: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("dataset", type=Path, nargs="?", metavar="DATASET", help="the dataset's folder")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("out", name),
        metavar="DIR",
        help="a rerun resumes here; default: %(default)s",
    )
    parser.add_argument("--videos", nargs="+", default=[], metavar="NAME", help="only these")
    parser.add_argument("--categories", nargs="+", default=[], metavar="NAME", help="only these")
    parser.add_argument("--seeds", "--seed", type=SEED, nargs="+", default=[0], help="several give mean and spread")
    parser.set_defaults(download=None, recipe="paper", rows=None)
    if name != "image_sets":
        parser.add_argument("--recipe", choices=["paper", "fast"], help="default: paper")
    if name in ("cdnet", "ablations"):
        parser.add_argument(
            "--download",
            nargs="?",
            const=True,
            metavar="URL",
            help="first fetch the official archive, or this one, into DATASET (default: datasets/cdnet2014)",
        )
    if name == "ablations":
        parser.add_argument("--rows", nargs="+", metavar="ROW", help="only these rows of the table")
    add_training_options(parser)
    hosts = parser.add_argument_group("many hosts, with one --out that all can reach")
    hosts.add_argument("--distributed", action="store_true", help="join the other tasks of a Slurm job or TPU pod")
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="join by hand, with the next two options")
    hosts.add_argument("--processes", type=number(int, 1), metavar="N")
    hosts.add_argument("--process-id", type=number(int, 0), metavar="I")
    return parser


def main(name: str, description: str | None, argv: Sequence[str] | None = None) -> int:
    """Run the experiment `name`, and return the exit status."""
    arguments = _parser(name, description).parse_args(argv)
    return run_command(lambda: importlib.import_module("jbgs.cli.runner").run(name, arguments))
