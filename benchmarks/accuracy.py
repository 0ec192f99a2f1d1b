"""F of the `fast` recipe by CDnet's rule, beside its peers, its ablations and variants of the videos."""

import argparse
import dataclasses
import json
import statistics
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import subtractors
from variants import VARIANTS

import jbgs
from jbgs.aene.model import Model
from jbgs.aene.recipes import ABLATIONS
from jbgs.cli.console import configure_jax, say
from jbgs.datasets.cdnet import find_videos
from jbgs.datasets.video import Footage, Truth
from jbgs.io.levels import BYTES, to_rgb8
from jbgs.metrics import OUTSIDE
from jbgs.pipeline.inference import segment_blocks
from jbgs.pipeline.monitor import Monitor
from jbgs.pipeline.scoring import Tally

Labels = dict[int, np.ndarray]


def f_measure(masks: Iterable[tuple[int, np.ndarray]], labels: Labels) -> float:
    tally = Tally(Truth("labels", labels.keys(), labels.__getitem__, []))
    for index, mask in masks:
        tally.add(index, mask)
    return tally.scores()["f_measure"]


def model_score(model: Model, frames: dict[int, np.ndarray], labels: Labels) -> float:
    blocks = segment_blocks(model, jbgs.open_clip([frames[i] for i in labels]), None, Monitor())
    return f_measure(zip(labels, (mask for block in blocks for mask in block.result.masks), strict=True), labels)


def rows(footage: Footage, arguments: argparse.Namespace) -> Iterator[tuple[str, float]]:
    frames = dict(enumerate(to_rgb8(frame, BYTES) for frame in footage.clip))
    scored = [(i, x) for i in footage.truth.frames if ((x := footage.truth.read(i)) != OUTSIDE).any()]
    labels = dict(scored[:: arguments.every])
    learnt = np.unique(np.linspace(0, len(frames) - 1, jbgs.Survey().frames).round().astype(int)).tolist()
    model = jbgs.fit(footage.clip)
    yield "fast", model_score(model, frames, labels)
    for name in arguments.peers:
        yield name, f_measure(enumerate(subtractors.masks(name, frames.values())), labels)
    for name, (changes, _) in ABLATIONS["fast"].items():
        if arguments.ablations and changes:
            recipe = jbgs.override(jbgs.FAST, changes)
            retrain = any(not path.startswith("decision.") for path in changes)
            changed = jbgs.fit(footage.clip, recipe) if retrain else dataclasses.replace(model, recipe=recipe)
            yield name, model_score(changed, frames, labels)
    for name in arguments.variants:
        if name in ("reversed", "seed-1"):
            order = learnt[::-1] if name == "reversed" else learnt
            yield (
                name,
                model_score(jbgs.fit([frames[i] for i in order], seed=int(name == "seed-1")), frames, labels),
            )
            continue
        rng, blank = np.random.default_rng(0), np.zeros(footage.clip.size, np.uint8)
        pairs = {
            i: VARIANTS[name](frames[i], labels.get(i, blank), i / len(frames), rng) for i in sorted({*learnt, *labels})
        }
        changed = jbgs.fit([pairs[i][0] for i in learnt])
        yield name, model_score(changed, {i: pairs[i][0] for i in labels}, {i: pairs[i][1] for i in labels})


def main() -> None:
    parser, variants = argparse.ArgumentParser(description=__doc__), [*VARIANTS, "reversed", "seed-1"]
    parser.add_argument("datasets", type=Path, nargs="+", help="CDnet or SBI folders, or single videos")
    parser.add_argument("--peers", nargs="+", default=[], choices=subtractors.MODULES)
    parser.add_argument("--ablations", action="store_true")
    parser.add_argument("--variants", nargs="+", default=[], choices=[*variants, "all"])
    parser.add_argument("--every", type=int, default=1, metavar="N", help="score every Nth labelled frame")
    parser.add_argument("--json", type=Path, metavar="FILE")
    arguments = parser.parse_args()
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
