"""The `jbgs` command. This file only parses; the work and its imports come after."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from jbgs.cli.options import SEED, add_setting_options, add_training_options, frame_size, number
from jbgs.cli.process import run_command
from jbgs.io.addresses import parse_input, without_passwords

_INPUT = "a video, image, TIFF stack or .npy array, or a folder of them; several are one recording"
READING_OPTIONS = {
    "start": "the first frame to use",
    "end": "the last frame to use",
    "step": "use one frame in this many",
    "series": "the position or slice of a TIFF that has several",
    "channel": "the channel of a TIFF that has several, or one colour of any input",
}
EXTRA_EXPORTS = {
    "overlay": "overlay.mp4: the video with its foreground in red, and boxes if objects are followed",
    "cutouts": "cutouts/: the foreground as PNG with alpha",
    "plate": "plate/background.png: one clean background",
    "scores": "scores.npy: each pixel's error over its threshold",
    "csv": "activity.csv: foreground area by frame and time, and where each frame came from",
}
TRACKING_EXPORTS = {
    "objects": "objects.csv: each object's identity, centroid, box and area in each frame",
    "mot": "mot.txt: the boxes in MOTChallenge's format",
    "events": "events.csv: when something was there",
    "clips": "clips/: a video of each event, with events.csv",
}
RULES = {
    "min_area": ("PIXELS", "ignore smaller objects; default: 1"),
    "min_seconds": ("S", "ignore shorter events; default: 0.2"),
    "max_gap": ("S", "an identity or an event lasts through a gap of this many seconds; default: 2"),
}


def _tracking(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("objects and events")
    for name, text in TRACKING_EXPORTS.items():
        group.add_argument(f"--{name}", action="store_true", help=text)
    group.add_argument(
        "--zone",
        action="append",
        default=[],
        help="zones.csv: time spent and entries. Give it for each zone: NAME=LEFT,TOP,WIDTH,HEIGHT or a picture",
    )
    for name, (unit, text) in RULES.items():
        group.add_argument(f"--{name.replace('_', '-')}", type=number(float, 0, 1e9), metavar=unit, help=text)


def _reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what to read (numbers are from 1)")
    for name, text in READING_OPTIONS.items():
        group.add_argument(f"--{name}", type=number(int, 1), metavar="N", help=text)


def _segment(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--recipe",
        choices=["fast", "paper"],
        help="default: fast; `paper` is AE-NE as published, and wants a GPU",
    )
    source.add_argument(
        "--model",
        type=Path,
        metavar="FILE",
        help="apply this model.safetensors; no training, but --online goes on from it",
    )
    parser.add_argument(
        "--groundtruth", type=Path, metavar="DIR", help="score against these; default: INPUT/groundtruth"
    )
    parser.add_argument(
        "--levels",
        type=number(float),
        nargs=2,
        metavar=("BLACK", "WHITE"),
        help="the stored values of black and white, for 16-bit and float frames; default: from the frames",
    )
    parser.add_argument(
        "--pixels", type=number(int, 1000, 2_100_000), metavar="N", help="the working size of `fast`; default: 110000"
    )
    parser.add_argument("--background", type=Path, metavar="IMAGE", help="your own picture of the empty scene")
    parser.add_argument("--seed", type=SEED, default=0)
    online = parser.add_argument_group("online")
    online.add_argument(
        "--online",
        action="store_true",
        help="learn while segmenting, and write results as they come. INPUT may then also be - for a pipe, "
        "a camera such as camera:0, or a stream's address",
    )
    online.add_argument(
        "--give-up",
        type=number(float, 0),
        metavar="S",
        help="stop once a camera or a stream has been away for this many seconds; default: never",
    )
    decision = parser.add_argument_group("decision (changes without retraining)")
    decision.add_argument(
        "--sensitivity", type=number(float, 0.01, 100), metavar="X", help="above 1 finds fainter objects"
    )
    decision.add_argument(
        "--cleanup",
        type=number(float, 0, 10),
        metavar="X",
        help="below 1 keeps smaller objects; 0 turns clean-up off",
    )
    decision.add_argument("--roi", type=Path, metavar="IMAGE", help="mark foreground only where this image is white")
    exports = parser.add_argument_group("further results")
    for name, text in EXTRA_EXPORTS.items():
        exports.add_argument(f"--{name}", action="store_true", help=text)
    exports.add_argument("--no-backgrounds", action="store_true", help="do not write backgrounds/")
    exports.add_argument("--no-masks", action="store_true", help="write neither masks/ nor backgrounds/")
    add_training_options(parser)


def _poisson(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--gain", type=number(float, 1e-12), help="detector units for each photon; default: estimated")
    parser.add_argument("--offset", type=number(float), help="detector units without light; default: estimated")
    parser.add_argument(
        "--speeds",
        type=number(float, 1e-3, 16),
        nargs="+",
        metavar="PX",
        help="that the experts start from, in pixels a frame, before they learn the footage's own; default: 1",
    )
    parser.add_argument("--causal", action="store_true", help="use no later frames, as in a stream; twice as fast")
    parser.add_argument("--tiff", action="store_true", help="also write background.tif, foreground.tif and mask.tif")
    parser.add_argument(
        "--sensitivity", type=number(float, 0.01, 100), metavar="X", help="above 1 finds fainter objects"
    )


def _evaluate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("masks", type=Path, metavar="RESULTS", help="a folder of numbered masks, or a tree of them")
    parser.add_argument(
        "groundtruth",
        type=Path,
        metavar="GROUNDTRUTH",
        help="a video folder, a folder of labels, or a dataset's folder",
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON in place of a table")
    form.add_argument("--format", choices=["csv", "markdown", "latex"], help="print the table in this form")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="for a dataset: also write scores, tables and curves here"
    )


def _bench(parser: argparse.ArgumentParser) -> None:
    extent = parser.add_mutually_exclusive_group()
    extent.add_argument("--quick", action="store_true", help="the main rows only")
    extent.add_argument(
        "--check",
        action="store_true",
        help="check a new device within ten minutes: agreement with the CPU, then the main rows, as Markdown",
    )
    parser.add_argument("--rows", nargs="+", metavar="NAME", help="only these; * stands for any text")
    parser.add_argument("--list", action="store_true", help="show the rows and the options that each takes")
    peers = "PyTorch", "PyTorch-tuned", "scikit-image", "SuBSENSE", "PAWCS", "GSOC", "MOG2"
    parser.add_argument(
        "--peers", nargs="*", choices=peers, metavar="NAME", help=f"only these, or none, of {', '.join(peers)}"
    )
    parser.add_argument("--size", type=frame_size, metavar="WIDTHxHEIGHT", help="of the frames")
    parser.add_argument("--batch", type=number(int, 1, 65536), metavar="N", help="frames, or streams, in one call")
    parser.add_argument("--precision", choices=["float32", "bfloat16"], help="of AE-NE and of its peers")
    parser.add_argument(
        "--video", type=Path, metavar="PATH", help="for whole commands and online; default: generated frames"
    )
    parser.add_argument("--large-video", type=Path, metavar="FILE", help="for segment_large; default: generated 1080p")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every figure here")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="a bar chart of the ratios")
    parser.add_argument("--trace", type=Path, metavar="DIR", help="write a profiler trace of each function's row")


def _parser(words: list[str]) -> argparse.ArgumentParser:
    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> NoReturn:
            super().error(without_passwords(message, words))

    parser = Parser(prog="jbgs", description="Background reconstruction and foreground masks.")
    commands = parser.add_subparsers(dest="command", required=True)

    def add(name: str, text: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=text, description=text)

    demo = add("demo", "Run both methods on generated clips, with scores and pictures.")
    demo.add_argument("--out", type=Path, default=Path("jbgs-demo"), metavar="DIR", help="default: jbgs-demo")
    for name, text, add_options in (
        ("segment", "Learn a video's background, and write a mask for each frame.", _segment),
        ("poisson", "Separate background and foreground in photon-limited video.", _poisson),
    ):
        command = add(name, text)
        command.add_argument("input", type=parse_input, nargs="+", metavar="INPUT", help=_INPUT)
        command.add_argument("--out", type=Path, required=True, metavar="DIR", help="a rerun resumes here")
        command.add_argument(
            "--each", action="store_true", help="take each input as a recording of its own, with a folder under DIR"
        )
        _reading(command)
        add_options(command)
        _tracking(command)
        add_setting_options(command)
    _evaluate(add("evaluate", "Score the masks of one video, or of a whole dataset, against ground truth."))
    _bench(add("bench", "Time jbgs beside its peers, on the device that JAX uses."))
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    arguments = _parser(words).parse_args(words)
    module = f"jbgs.cli.{arguments.command}"
    return run_command(lambda: importlib.import_module(module).run(arguments), module if argv is None else None)
