"""`experiments/run_poisson.py`."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from rich import box
from rich.table import Table

from jbgs.cli.console import console
from jbgs.cli.options import SEED, number
from jbgs.cli.process import run_command

_COLUMNS = {
    "background_rmse": "Background RMSE",
    "scene_rmse": "Scene RMSE",
    "f_measure": "Mask F",
    "background_lead": "Right background motion",
    "foreground_lead": "Right object motion",
    "turn_delay": "Frames to turn",
}


def _run(arguments: argparse.Namespace) -> None:
    from jbgs.datasets.synthetic import photon_scene
    from jbgs.evaluation.poisson_figures import figures
    from jbgs.evaluation.poisson_study import PAPER, run_study
    from jbgs.io.workspace import Workspace
    from jbgs.runtime.devices import environment
    from jbgs.settings import to_json

    with Workspace(arguments.out, "study", "study") as space:
        space.claim(["scores.json"])
        scene = photon_scene(arguments.frames, seed=arguments.seed)
        study = run_study(scene)
        for name, figure in figures(scene, study):
            figure.savefig(space.path(name))
        record = {
            "format_version": 1,
            "methods": study.table,
            "frames": arguments.frames,
            "seed": arguments.seed,
        }
        space.path("scores.json").write_text(
            json.dumps(record | {"settings": to_json(PAPER)} | environment(), indent=1)
        )
        space.publish(last="scores.json")
    table = Table("", *_COLUMNS.values(), caption=f"Figures are in {arguments.out}", box=box.SIMPLE_HEAD)
    for method, row in study.table.items():
        table.add_row(method, *(f"{row[name]:.4g}" if name in row else "" for name in _COLUMNS))
    console().print(table)


def main(description: str | None, argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, default=Path("out", "poisson"), metavar="DIR", help="default: %(default)s")
    parser.add_argument("--frames", type=number(int, 10, 10_000), default=1000, help="the turn is at half of them")
    parser.add_argument("--seed", type=SEED, default=0)
    arguments = parser.parse_args(argv)
    return run_command(lambda: _run(arguments))
