"""`jbgs segment`."""

import argparse

from jbgs.cli import EXTRA_EXPORTS, READING_OPTIONS
from jbgs.cli.console import announce, progress_bars
from jbgs.cli.options import recipe_changes, training_options, training_recipe
from jbgs.cli.process import say
from jbgs.datasets.cdnet import open_truth
from jbgs.datasets.truth import Truth
from jbgs.errors import InputError
from jbgs.evaluation.scoring import Tally
from jbgs.io.clip import Clip, open_clip
from jbgs.io.models import load_model
from jbgs.jobs.lifecycle import run_job
from jbgs.jobs.segment import SegmentJob
from jbgs.method import Method
from jbgs.model import Model, adjusted
from jbgs.recipes import RECIPES
from jbgs.runtime.devices import device_name
from jbgs.runtime.monitor import Monitor


def _truth(arguments: argparse.Namespace, clip: Clip) -> Truth | None:
    if arguments.groundtruth:
        return open_truth(arguments.groundtruth, clip.numbers, clip.kept)
    if len(arguments.input) > 1 or not (arguments.input[0] / "groundtruth").is_dir():
        return None
    try:
        truth = open_truth(arguments.input[0], clip.numbers, clip.kept)
        truth.check(clip.size)
        return truth
    except InputError as error:
        # The user asked for masks, which need no labels.
        say(f"not scored: {error}")
        return None


def _method(arguments: argparse.Namespace) -> Method | Model:
    if not arguments.model:
        return training_recipe(RECIPES[arguments.recipe or "fast"], arguments)
    for name in ("steps", "complexity", "pixels", "background"):
        if getattr(arguments, name):
            raise InputError(f"--{name} applies to learning, and --model does not learn")
    model = load_model(arguments.model)
    return adjusted(model, recipe_changes(model.recipe, arguments))


def _job(arguments: argparse.Namespace) -> SegmentJob:
    if arguments.levels and arguments.levels[0] >= arguments.levels[1]:
        raise InputError("--levels: BLACK must be below WHITE")
    method, declined = _method(arguments), ["backgrounds"] if arguments.no_backgrounds else []
    exports = ["masks", "backgrounds", *(name for name in EXTRA_EXPORTS if getattr(arguments, name))]
    clip = open_clip(arguments.input, **{name: getattr(arguments, name) for name in READING_OPTIONS})
    truth = _truth(arguments, clip)
    return SegmentJob(
        clip,
        arguments.out,
        method,
        training_options(arguments, arguments.seed),
        model_file=arguments.model,
        roi=arguments.roi,
        exports=[name for name in exports if name not in declined],
        declined=declined,
        scorer=Tally(truth) if truth else None,
        force=arguments.force,
    )


def run(arguments: argparse.Namespace) -> None:
    job = _job(arguments)
    with progress_bars() as listener:
        record = run_job(job, Monitor(listener(f"{device_name()}:")))
    if record["scores"]:
        print(f"F-measure {record['scores']['f_measure']:.4f} by CDnet's rule")
    announce(record, arguments.out)
    if job.scorer and not record["scores"]:
        message = f"not scored: {job.clip.name} is damaged, and scores need every frame"
        if arguments.groundtruth:
            raise InputError(message)
        say(message)
