"""The runner that all AE-NE experiments share."""

import argparse
import functools
from pathlib import Path
from typing import Any

import jax

from jbgs.aene.recipe import IMAGE_SET
from jbgs.cli import tables
from jbgs.cli.console import console, progress_bars
from jbgs.cli.options import training_options, training_recipe
from jbgs.cli.process import say
from jbgs.datasets import bmc, cdnet, image_sets, lasiesta, sbi
from jbgs.datasets.download import download
from jbgs.datasets.video import Benchmark, Video
from jbgs.errors import InputError
from jbgs.evaluation.experiment import Run, Scores, run_videos, select
from jbgs.evaluation.table import Plan, publish_table
from jbgs.io.workspace import PRIVATE
from jbgs.method import Method
from jbgs.recipes import ABLATIONS, RECIPES
from jbgs.runtime.devices import device_name
from jbgs.runtime.monitor import Monitor
from jbgs.settings import override

_BENCHMARKS = {"lasiesta": lasiesta.LASIESTA, "bmc": bmc.BMC, "sbi": sbi.SBI}


def _videos(benchmark: Benchmark, arguments: argparse.Namespace) -> list[Video]:
    root = arguments.dataset = arguments.dataset or (Path("datasets", "cdnet2014") if arguments.download else None)
    if root is None:
        raise InputError(f"Give the folder of {benchmark.title} as DATASET. {benchmark.how_to_get}")
    videos = benchmark.find(root) if root.is_dir() else []
    if arguments.download and not videos:
        with progress_bars() as listener:
            url = benchmark.url if arguments.download is True else arguments.download
            download(str(url), root, functools.partial(listener(""), "download"))
        videos = benchmark.find(root)
    if not videos:
        raise InputError(f"{root}: holds nothing of {benchmark.title}. {benchmark.how_to_get}")
    names = [video.name for video in videos]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"{root}: holds two videos named {twice}; give the folder of one dataset")
    return videos


def _plan(name: str, arguments: argparse.Namespace) -> Plan:
    base = training_recipe(IMAGE_SET if name == "image_sets" else RECIPES[arguments.recipe], arguments)
    rows = (
        {row: changes for row, (changes, _) in ABLATIONS[arguments.recipe].items()} if name == "ablations" else {"": {}}
    )
    if unknown := set(arguments.rows or ()) - rows.keys():
        raise InputError(f"--rows: there is no {', '.join(sorted(unknown))}; there are {', '.join(rows)}")

    def recipe(changes: dict[str, Any], video: Video) -> Method:
        tiny = name == "image_sets" and image_sets.SIDES[video.name] == 64
        return override(base, changes | ({"decision.cleanup": 0.0} if tiny else {}))

    dataset = str(arguments.dataset.resolve())

    def run(row: str, seed: int) -> Run:
        folder = Path(row, f"seed{seed}" if len(set(arguments.seeds)) > 1 else "").as_posix()
        return Run(folder, functools.partial(recipe, rows[row]), training_options(arguments, seed), dataset)

    chosen = [row for row in rows if not arguments.rows or row in ["reference", *arguments.rows]]
    return {row: {seed: run(row, seed) for seed in arguments.seeds} for row in chosen}


def run(name: str, arguments: argparse.Namespace) -> int:
    if arguments.distributed or arguments.coordinator:
        jax.distributed.initialize(arguments.coordinator, arguments.processes, arguments.process_id)
        # Once each process knows its rank they part, so that one's death or early end cannot stop the others.
        jax.process_index()
        jax.distributed.shutdown()
    out = arguments.out
    benchmark = (
        image_sets.image_sets(out / PRIVATE / "sets") if name == "image_sets" else _BENCHMARKS.get(name, cdnet.CDNET)
    )
    every = _videos(benchmark, arguments)
    chosen, plan = select(every, arguments.videos, arguments.categories), _plan(name, arguments)
    publish_table(benchmark, every, plan, out, with_sheet=False)
    say(f"{len(chosen)} of {benchmark.title}, on {device_name()}")

    def finished(video: Video, run: Run, outcome: Scores) -> None:
        say(f"{Path(run.folder, video.name)}: " + (outcome.get("error") or f"F {outcome['f_measure']:.4f}"))
        publish_table(benchmark, every, plan, out, with_sheet=False)

    with progress_bars() as listener:

        def monitor(video: Video) -> Monitor:
            return Monitor(listener(f"{video.name} ({chosen.index(video) + 1} of {len(chosen)}):"))

        run_videos(chosen, [run for runs in plan.values() for run in runs.values()], out, monitor, finished)
    rows = publish_table(benchmark, every, plan, out, with_sheet=True)
    if name == "ablations":
        published = {row: f for row, (_, f) in ABLATIONS[arguments.recipe].items() if f is not None}
        console().print(tables.ablation_table(benchmark, rows, published))
    else:
        console().print(tables.score_table(benchmark, rows[""]))
    failed = {video.name for video in chosen for scores in rows.values() if video.name in scores["failed"]}
    if failed:
        say(f"error: failed: {', '.join(sorted(failed))}; scores.json has the causes")
    return 1 if failed else 0
