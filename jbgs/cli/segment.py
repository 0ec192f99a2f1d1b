"""`jbgs segment`."""

import argparse
import dataclasses
import functools
from pathlib import Path
from typing import Any

from jbgs.cli import EXTRA_EXPORTS, READING_OPTIONS
from jbgs.cli.console import announce
from jbgs.cli.options import recipe_changes, training_options, training_recipe
from jbgs.cli.process import say
from jbgs.cli.recordings import run_recordings, run_with_progress, tracking
from jbgs.datasets.cdnet import open_truth
from jbgs.datasets.truth import Truth
from jbgs.errors import InputError
from jbgs.evaluation.scoring import Tally
from jbgs.io.addresses import Address
from jbgs.io.clip import Clip
from jbgs.io.models import load_model
from jbgs.io.opening import open_clip
from jbgs.jobs.segment import SegmentJob
from jbgs.method import Method
from jbgs.model import Model, adjusted
from jbgs.recipes import RECIPES
from jbgs.settings import override


def _truth(arguments: argparse.Namespace, inputs: list[Path], clip: Clip) -> Truth | None:
    if arguments.groundtruth:
        return open_truth(arguments.groundtruth, clip.numbers, clip.kept)
    if len(inputs) > 1 or not (inputs[0] / "groundtruth").is_dir():
        return None
    try:
        truth = open_truth(inputs[0], clip.numbers, clip.kept)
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
    changes = recipe_changes(model.recipe, arguments)
    if arguments.online:
        return dataclasses.replace(model, recipe=override(model.recipe, changes))
    return adjusted(model, changes)


def run(arguments: argparse.Namespace) -> int:
    if arguments.levels and arguments.levels[0] >= arguments.levels[1]:
        raise InputError("--levels: BLACK must be below WHITE")
    if arguments.each and arguments.groundtruth:
        raise InputError("--groundtruth belongs to one recording; with --each, give CDnet video folders")
    if arguments.give_up is not None and not arguments.online:
        raise InputError("--give-up applies to a camera or a stream, with --online")
    method, options, wanted = _method(arguments), training_options(arguments, arguments.seed), tracking(arguments)
    declined = ["masks", "backgrounds"] if arguments.no_masks else ["backgrounds"] if arguments.no_backgrounds else []
    exports = ["masks", "backgrounds", *(name for name in EXTRA_EXPORTS if getattr(arguments, name))]

    def segment(clip: Clip, out: Path, truth: Truth | None, kind: type[SegmentJob], **more: Any) -> dict[str, Any]:
        job = kind(
            clip,
            out,
            method,
            options,
            model_file=arguments.model,
            roi=arguments.roi,
            exports=[name for name in exports if name not in declined],
            declined=declined,
            scorer=Tally(truth) if truth else None,
            force=arguments.force,
            tracking=wanted,
            **more,
        )
        record = run_with_progress(job)
        if record["scores"]:
            print(f"F-measure {record['scores']['f_measure']:.4f} by CDnet's rule")
        announce(record, out)
        if truth and not record.get("stopped") and not record["scores"]:
            message = f"not scored: {clip.name} is damaged, and scores need every frame"
            if arguments.groundtruth:
                raise InputError(message)
            say(message)
        return record

    def recording(inputs: list[Path], out: Path) -> dict[str, Any]:
        clip = open_clip(inputs, **{name: getattr(arguments, name) for name in READING_OPTIONS})
        job = functools.partial(segment, clip, out, _truth(arguments, inputs, clip))
        if not arguments.online:
            return job(SegmentJob)
        from jbgs.cli.online import run_recording

        return run_recording(job)

    if (
        arguments.online
        and not arguments.each
        and len(arguments.input) == 1
        and isinstance(arguments.input[0], Address)
    ):
        from jbgs.cli.online import run_address

        return run_address(arguments, lambda clip: functools.partial(segment, clip, arguments.out, None))
    return run_recordings(arguments, recording)
