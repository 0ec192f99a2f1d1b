"""`jbgs segment`."""

import argparse
import contextlib
from collections.abc import Sequence

from jbgs.aene.recipes import RECIPES
from jbgs.cli import EXTRA_EXPORTS
from jbgs.cli.console import announce, progress_bars, say
from jbgs.cli.options import training_options, training_recipe
from jbgs.datasets.cdnet import open_truth
from jbgs.datasets.truth import Truth
from jbgs.errors import InputError
from jbgs.io.clip import Clip, open_clip
from jbgs.io.images import numbered_images
from jbgs.ops.settings import override
from jbgs.pipeline.devices import device_name
from jbgs.pipeline.monitor import Monitor
from jbgs.pipeline.segment_job import SegmentJob, run_segment_job
from jbgs.report.page import render


def _frame_numbers(clip: Clip) -> Sequence[int]:
    with contextlib.suppress(InputError):
        if len(clip.files) > 1 and list((named := numbered_images(clip.files[0].parent)).values()) == list(clip.files):
            return list(named)
    return range(1, clip.count + 1)


def _truth(arguments: argparse.Namespace, clip: Clip) -> Truth | None:
    if arguments.groundtruth:
        return open_truth(arguments.groundtruth, _frame_numbers(clip))
    if not (arguments.input / "groundtruth").is_dir():
        return None
    try:
        truth = open_truth(arguments.input, _frame_numbers(clip))
        truth.check(clip.size)
        return truth
    except InputError as error:
        # The user asked for masks, which need no labels.
        say(f"not scored: {error}")
        return None


def _job(arguments: argparse.Namespace) -> SegmentJob:
    if arguments.levels and arguments.levels[0] >= arguments.levels[1]:
        raise InputError("--levels: BLACK must be below WHITE")
    if arguments.model and (arguments.steps or arguments.complexity or arguments.levels):
        raise InputError("--steps, --complexity and --levels apply to training, and --model does not train")
    clip = open_clip(arguments.input)
    given = {
        "decision.sensitivity": arguments.sensitivity,
        "decision.cleanup": arguments.cleanup,
        "network.precision": arguments.precision,
    }
    changes = {name: value for name, value in given.items() if value is not None}
    if arguments.pixels:
        if arguments.model or arguments.recipe == "paper":
            raise InputError("--pixels applies only to training by --recipe fast")
        changes["survey.pixels"] = arguments.pixels
    exports = ["masks", *([] if arguments.no_backgrounds else ["backgrounds"])]
    return SegmentJob(
        clip,
        arguments.out,
        arguments.model or override(training_recipe(RECIPES[arguments.recipe or "fast"], arguments), changes),
        training_options(arguments, arguments.seed),
        changes={f"recipe.{name}": value for name, value in changes.items()},
        roi=arguments.roi,
        exports=exports + [name for name in EXTRA_EXPORTS if getattr(arguments, name)],
        truth=_truth(arguments, clip),
        renderer=render,
    )


def run(arguments: argparse.Namespace) -> None:
    job = _job(arguments)
    with progress_bars() as listener:
        record = run_segment_job(job, Monitor(listener(f"{device_name()}:")))
    if record["scores"]:
        print(f"F-measure {record['scores']['f_measure']:.4f} by CDnet's rule")
    announce(record, arguments.out)
