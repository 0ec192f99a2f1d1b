"""The command line of the scripts in `experiments/`."""

import argparse
import contextlib
import dataclasses
import functools
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import jax

from jbgs.cli.console import print_table, progress_bars
from jbgs.cli.options import SEED, add_setting_options, add_training_options, number, recipe_changes
from jbgs.cli.process import run_command, say
from jbgs.datasets.download import download_once
from jbgs.datasets.video import Dataset, Video
from jbgs.errors import InputError
from jbgs.evaluation import cluster
from jbgs.evaluation.experiment import Experiment, Run, select
from jbgs.evaluation.outcomes import Outcome
from jbgs.evaluation.runner import SETS, Runner
from jbgs.evaluation.tables import table_of
from jbgs.io.workspace import PRIVATE
from jbgs.recipes import RECIPES
from jbgs.runtime.devices import device_name
from jbgs.runtime.monitor import Monitor
from jbgs.runtime.trainer import TrainingOptions


def script_parser(description: str | None) -> argparse.ArgumentParser:
    """The options of every script. A copy of a script gets an output folder of its own."""
    parser, out = argparse.ArgumentParser(description=description), Path(sys.argv[0]).stem.removeprefix("run_")
    parser.add_argument("--out", type=Path, default=Path("out", out), metavar="DIR", help="default: %(default)s")
    add_setting_options(parser)
    return parser


def _download_folder(dataset: Dataset) -> Path:
    return Path("datasets", "".join(filter(str.isalnum, dataset.title.lower())))


def _parser(experiment: Experiment, description: str | None, recipes: Sequence[str]) -> argparse.ArgumentParser:
    parser = script_parser(description)
    parser.add_argument("dataset", type=Path, nargs="?", metavar="DATASET", help="the dataset's folder")
    parser.add_argument("--videos", nargs="+", default=[], metavar="NAME", help="only these")
    parser.add_argument("--categories", nargs="+", default=[], metavar="NAME", help="only these")
    parser.add_argument("--seeds", "--seed", type=SEED, nargs="+", default=[0], help="several give mean and spread")
    parser.add_argument("--recipe", choices=recipes, help="in place of the script's own")
    parser.set_defaults(download=None, rows=[])
    if experiment.dataset.url:
        parser.add_argument(
            "--download",
            nargs="?",
            const=experiment.dataset.url,
            metavar="URL",
            help=f"fetch the official archive, or this one, into DATASET or {_download_folder(experiment.dataset)}",
        )
    if experiment.ablations:
        parser.add_argument("--rows", nargs="+", default=[], metavar="ROW", help="only these rows, and the reference")
    add_training_options(parser)
    hosts = parser.add_argument_group("many processes, with one --out that all can reach")
    hosts.add_argument("--distributed", action="store_true", help="be one task of srun, mpirun or a TPU pod")
    hosts.add_argument("--processes", type=number(int, 1), metavar="N", help="be one of N that are started by hand")
    hosts.add_argument("--process-id", type=number(int, 0), metavar="I", help="which one, from 0")
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="not needed, and not contacted")
    return parser


def _worker(arguments: argparse.Namespace) -> contextlib.AbstractContextManager[cluster.Worker]:
    if (arguments.processes is None) != (arguments.process_id is None):
        raise InputError("--processes and --process-id go together")
    if arguments.processes:
        return cluster.by_hand(arguments.process_id, arguments.processes, arguments.out / PRIVATE / "workers", say)
    return contextlib.nullcontext(
        cluster.launched() if arguments.distributed or arguments.coordinator else cluster.alone()
    )


def _videos(dataset: Dataset, arguments: argparse.Namespace) -> list[Video]:
    root, cache = arguments.dataset or _download_folder(dataset), arguments.out / SETS
    if arguments.download:
        with progress_bars() as listener:
            report = functools.partial(listener(""), "download")
            download_once(arguments.download, root, lambda: bool(dataset.find(root, cache)), report)
    elif arguments.dataset is None:
        raise InputError(f"Give the folder of {dataset.title} as DATASET. {dataset.how_to_get}")
    return dataset.videos(root, cache)


def _finished(run: Run, video: Video, outcome: Outcome, reused: str | None) -> None:
    note = f" (the stored {reused} is reused; --force computes it again)" if reused else ""
    say(f"{run.folder / video.name}: " + (outcome.get("error") or f"F {outcome['f_measure']:.4f}{note}"))


def _run_share(experiment: Experiment, arguments: argparse.Namespace, worker: cluster.Worker) -> int:
    mesh = jax.sharding.Mesh(worker.devices, "batch") if arguments.data_parallel else None
    options = [
        TrainingOptions(seed, mesh=mesh, micro_batch=arguments.micro_batch) for seed in dict.fromkeys(arguments.seeds)
    ]
    runs = experiment.runs(options, recipe_changes(experiment.recipe, arguments), arguments.rows)
    videos = _videos(experiment.dataset, arguments)
    chosen = select(videos, arguments.videos, arguments.categories)
    say(f"{len(chosen)} of {experiment.dataset.title}, on {device_name()}")
    published = {
        "f_measure_paper": experiment.published,
        "f_measure_two_class": experiment.published_two_class,
        "seconds": experiment.published_seconds,
    }
    with progress_bars() as listener:

        def monitor(video: Video) -> Monitor:
            return Monitor(listener(f"{video.name} ({chosen.index(video) + 1} of {len(chosen)}):"))

        runner = Runner(experiment.dataset, videos, runs, arguments.out, arguments.force, published, monitor, _finished)  # type: ignore[arg-type]
        scores = runner.run(chosen, worker)
    print_table(table_of(scores))
    if earlier := [name for name in scores["videos"] if name not in {video.name for video in chosen}]:
        say(f"the stored results of {', '.join(earlier)} still hold, and are reused in the table")
    tables = scores.get("rows", {"": scores}).values()
    if failed := [video.name for video in chosen if any(video.name in table["failed"] for table in tables)]:
        say(f"error: failed: {', '.join(failed)}; scores.json has the causes")
    return 1 if failed else 0


def _run(experiment: Experiment, arguments: argparse.Namespace) -> int:
    with _worker(arguments) as worker:
        if worker.devices[0] != jax.local_devices()[0]:
            # For every thread, so that none strays onto another process's device.
            jax.config.update("jax_default_device", worker.devices[0])
        return _run_share(experiment, arguments, worker)


def main(experiment: Experiment, description: str | None = None, by_recipe: Mapping[str, Experiment] = {}) -> int:
    """Run an experiment with the options on the command line, and return the exit status.

    `--recipe NAME` runs `by_recipe[NAME]` if there is one, and otherwise the experiment with that recipe of jbgs.
    """
    others = {name: dataclasses.replace(experiment, recipe=recipe) for name, recipe in RECIPES.items()} | {**by_recipe}
    arguments = _parser(experiment, description, list(others)).parse_args()
    return run_command(lambda: _run(others.get(arguments.recipe, experiment), arguments))
