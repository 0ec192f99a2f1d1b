"""The runner that all AE-NE experiments share."""

import argparse
import functools
import json
from pathlib import Path
from typing import Any

import jax

from jbgs.aene.recipes import ABLATIONS, IMAGE_SET, RECIPES, Recipe
from jbgs.cli import tables
from jbgs.cli.console import console, progress_bars, say
from jbgs.cli.options import training_options, training_recipe
from jbgs.datasets import bmc, cdnet, image_sets, lasiesta, sbi
from jbgs.datasets.download import download
from jbgs.datasets.video import Benchmark, Video
from jbgs.errors import InputError
from jbgs.io.images import write_image
from jbgs.io.workspace import PRIVATE, Workspace
from jbgs.ops.settings import override
from jbgs.pipeline.devices import device_name
from jbgs.pipeline.experiment import Run, Scores, merge, over_seeds, run_videos, select
from jbgs.pipeline.monitor import Monitor
from jbgs.report.page import render
from jbgs.report.sheet import sample_sheet

_BENCHMARKS = {"lasiesta": lasiesta.LASIESTA, "bmc": bmc.BMC, "sbi": sbi.SBI}
Plan = dict[str, dict[int, Run]]
"""By row of the ablation table, or "" if there is none, and by seed."""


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

    def recipe(changes: dict[str, Any], video: Video) -> Recipe:
        tiny = name == "image_sets" and image_sets.SIDES[video.name] == 64
        return override(base, changes | ({"decision.cleanup": 0.0} if tiny else {}))

    dataset = str(arguments.dataset.resolve())

    def run(row: str, seed: int) -> Run:
        folder = Path(row, f"seed{seed}" if len(set(arguments.seeds)) > 1 else "").as_posix()
        return Run(folder, functools.partial(recipe, rows[row]), training_options(arguments, seed), dataset)

    chosen = [row for row in rows if not arguments.rows or row in ["reference", *arguments.rows]]
    return {row: {seed: run(row, seed) for seed in arguments.seeds} for row in chosen}


def _publish(benchmark: Benchmark, videos: list[Video], plan: Plan, out: Path, with_sheet: bool) -> dict[str, Scores]:
    """Merge what all workers have finished into `scores.json`."""
    with Workspace(out, "table", "table", wait=True) as space:
        space.claim(["scores.json", "samples.png"])
        rows = {
            row: over_seeds({seed: merge(benchmark, videos, run, out) for seed, run in runs.items()})
            for row, runs in plan.items()
        }
        reference = next(iter(rows.values()))
        space.path("scores.json").write_text(json.dumps(reference | ({} if "" in rows else {"rows": rows}), indent=1))
        if with_sheet and (scored := [video for video in videos if video.name in reference["videos"]]):
            run = next(iter(next(iter(plan.values())).values()))
            write_image(space.path("samples.png"), sample_sheet(scored, run, out))
        space.publish(last="scores.json")
    return rows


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
    _publish(benchmark, every, plan, out, with_sheet=False)
    say(f"{len(chosen)} of {benchmark.title}, on {device_name()}")

    def finished(video: Video, run: Run, outcome: Scores) -> None:
        say(f"{Path(run.folder, video.name)}: " + (outcome.get("error") or f"F {outcome['f_measure']:.4f}"))
        _publish(benchmark, every, plan, out, with_sheet=False)

    with progress_bars() as listener:

        def monitor(video: Video) -> Monitor:
            return Monitor(listener(f"{video.name} ({chosen.index(video) + 1} of {len(chosen)}):"))

        run_videos(chosen, [run for runs in plan.values() for run in runs.values()], out, monitor, finished, render)
    rows = _publish(benchmark, every, plan, out, with_sheet=True)
    if name == "ablations":
        published = {row: f for row, (_, f) in ABLATIONS[arguments.recipe].items() if f is not None}
        console().print(tables.ablation_table(benchmark, rows, published))
    else:
        console().print(tables.score_table(benchmark, rows[""]))
    failed = {video.name for video in chosen for scores in rows.values() if video.name in scores["failed"]}
    if failed:
        say(f"error: failed: {', '.join(sorted(failed))}; scores.json has the causes")
    return 1 if failed else 0
