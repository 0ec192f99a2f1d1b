"""The command line of `experiments/run_poisson.py`."""

import argparse
from collections.abc import Mapping

from jbgs.cli.console import print_table
from jbgs.cli.experiments import script_parser
from jbgs.cli.options import SEED, number
from jbgs.cli.process import run_command
from jbgs.datasets.synthetic import photon_scene
from jbgs.dfs.stream import Config
from jbgs.evaluation.poisson_figures import figures
from jbgs.evaluation.poisson_study import run_study, study_table, with_changes
from jbgs.evaluation.publishing import summary_files, write_scores
from jbgs.runtime.devices import environment
from jbgs.settings import parse_changes, to_json


def _run(methods: Mapping[str, Config], size: tuple[int, int], arguments: argparse.Namespace) -> None:
    methods = with_changes(methods, parse_changes(arguments.set))
    with summary_files(arguments.out, "study") as space:
        scene = photon_scene(arguments.frames, size, arguments.seed)
        study = run_study(scene, methods)
        for name, figure in figures(scene, study):
            figure.savefig(space.path(name))
        settings = {name: to_json(config) for name, config in methods.items()}
        record = {"format_version": 1, "methods": study.table, "frames": arguments.frames, "seed": arguments.seed}
        record |= {"settings": next(iter(settings.values())), "settings_by_method": settings, **environment()}
        write_scores(space, record, table := study_table(study))
    print_table(table._replace(note=f"Figures are in {arguments.out}"))


def main(methods: Mapping[str, Config], size: tuple[int, int], description: str | None = None) -> int:
    """Run each method on a scene of this height and width, and draw the first. Returns the exit status."""
    parser = script_parser(description)
    parser.add_argument("--frames", type=number(int, 10, 10_000), default=1000, help="the turn is at half of them")
    parser.add_argument("--seed", type=SEED, default=0)
    arguments = parser.parse_args()
    return run_command(lambda: _run(methods, size, arguments))
