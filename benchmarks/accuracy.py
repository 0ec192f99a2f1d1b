"""F of the `fast` recipe by CDnet's rule, beside its peers, its ablations and variants of the videos."""

import argparse
import dataclasses
import json
import statistics
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from variants import VARIANTS

import jbgs
from jbgs.bench import subtractors
from jbgs.cli.process import configure_jax, say
from jbgs.datasets.cdnet import find_videos
from jbgs.datasets.truth import Truth
from jbgs.datasets.video import Footage
from jbgs.evaluation.scoring import Tally
from jbgs.fast.ablations import ROWS
from jbgs.io.levels import BYTES, to_rgb8
from jbgs.method import evenly_spaced
from jbgs.metrics import OUTSIDE
from jbgs.model import Model
from jbgs.runtime.inference import Segmenter
from jbgs.runtime.monitor import Monitor

Frames = dict[int, np.ndarray]
Labels = dict[int, np.ndarray]


def f_measure(masks: Iterable[tuple[int, np.ndarray]], labels: Labels) -> float:
    tally = Tally(Truth("labels", labels.keys(), labels.__getitem__, []))
    for index, mask in masks:
        tally.add(index, mask)
    return tally.scores()["f_measure"]


def model_score(model: Model, frames: Frames, labels: Labels) -> float:
    blocks = Segmenter(model, jbgs.open_clip([frames[i] for i in labels]), outputs=["masks"]).blocks(Monitor())
    return f_measure(zip(labels, (mask for block in blocks for mask in block.result.masks), strict=True), labels)


def _varied(name: str, frames: Frames, labels: Labels) -> tuple[list[np.ndarray], Frames, Labels]:
    """A variant's frames to learn from, its frames to score, and their labels."""
    learnt = evenly_spaced(len(frames), jbgs.Survey().frames)
    if name not in VARIANTS:
        return [frames[i] for i in learnt[:: -1 if name == "reversed" else 1]], frames, labels
    rng, blank = np.random.default_rng(0), np.zeros(frames[0].shape[:2], np.uint8)
    pairs = {
        i: VARIANTS[name](frames[i], labels.get(i, blank), i / len(frames), rng) for i in sorted({*learnt, *labels})
    }
    return [pairs[i][0] for i in learnt], {i: pairs[i][0] for i in labels}, {i: pairs[i][1] for i in labels}


def _scores(
    learnt: list[np.ndarray], frames: Frames, labels: Labels, ablations: list[str]
) -> Iterator[tuple[str, float]]:
    model = jbgs.fit(learnt)
    yield "fast", model_score(model, frames, labels)
    for name in ablations:
        changes = ROWS[name]
        recipe, retrain = jbgs.override(jbgs.FAST, changes), any(not path.startswith("decision.") for path in changes)
        changed = jbgs.fit(learnt, recipe) if retrain else dataclasses.replace(model, recipe=recipe)
        yield name, model_score(changed, frames, labels)


def rows(footage: Footage, arguments: argparse.Namespace) -> Iterator[tuple[str, float]]:
    frames = dict(enumerate(to_rgb8(frame, BYTES) for frame in footage.clip))
    scored = [(i, x) for i in footage.truth.frames if ((x := footage.truth.read(i)) != OUTSIDE).any()]
    labels = dict(scored[:: arguments.every])
    if not arguments.variants:
        yield from _scores(list(frames.values()), frames, labels, arguments.ablations)
    for variant in arguments.variants:
        for name, score in _scores(*_varied(variant, frames, labels), arguments.ablations):
            yield variant if name == "fast" else f"{variant}, {name}", score
    for name in arguments.peers:
        yield name, f_measure(enumerate(subtractors.masks(name, frames.values())), labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    ablations, variants = list(ROWS)[1:], [*VARIANTS, "reversed"]
    parser.add_argument("datasets", type=Path, nargs="+", help="CDnet or SBI folders, or single videos")
    parser.add_argument("--peers", nargs="+", default=[], choices=subtractors.MODULES)
    parser.add_argument("--ablations", nargs="+", default=[], choices=[*ablations, "all"])
    parser.add_argument("--variants", nargs="+", default=[], choices=[*variants, "all"])
    parser.add_argument("--every", type=int, default=1, metavar="N", help="score every Nth labelled frame")
    parser.add_argument("--json", type=Path, metavar="FILE")
    arguments = parser.parse_args()
    arguments.ablations = ablations if "all" in arguments.ablations else arguments.ablations
    arguments.variants = variants if "all" in arguments.variants else arguments.variants
    if absent := [name for name in arguments.peers if not subtractors.installed(subtractors.MODULES[name])]:
        parser.error(f'{", ".join(absent)}: absent; pip install ".[bench]"')

    configure_jax()
    table: dict[str, dict[str, float]] = {}
    videos = [video for root in arguments.datasets for video in find_videos(root)]
    for video in videos:
        for name, score in rows(video.open(), arguments):
            table.setdefault(name, {})[video.name] = score
            say(f"{video.name}, {name}: {score:.3f}")
    print("| |", " | ".join(video.name for video in videos), "| Mean |\n" + "| --- " * (len(videos) + 2) + "|")
    for name, scores in table.items():
        print(
            f"| {name} |",
            " | ".join(f"{x:.3f}" for x in [*scores.values(), statistics.fmean(scores.values())]),
            "|",
        )
    if arguments.json:
        arguments.json.write_text(json.dumps(table, indent=1))


if __name__ == "__main__":
    main()
