"""F of the online form by CDnet's rule, in one causal pass over each video."""

import argparse
import statistics
from pathlib import Path

import jbgs
from jbgs.cli.process import configure_jax
from jbgs.datasets.cdnet import find_videos
from jbgs.datasets.video import Footage
from jbgs.evaluation.scoring import Tally


def f_measure(footage: Footage, cold: bool) -> float:
    subtractor, tally = jbgs.Subtractor(), Tally(footage.truth)
    first, last = min(footage.truth.frames), max(footage.truth.frames)
    for index, frame in footage.clip.take(range(first if cold else 0, last + 1)):
        tally.add(index, subtractor.apply(frame) > 0)
    return tally.scores()["f_measure"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, nargs="+", help="CDnet or SBI folders, or single videos")
    parser.add_argument("--cold", action="store_true", help="begin at the first labelled frame, with no time to learn")
    arguments = parser.parse_args()
    configure_jax()
    scores = []
    for video in (video for root in arguments.datasets for video in find_videos(root)):
        scores.append(f_measure(video.open(), arguments.cold))
        print(f"{video.name}: {scores[-1]:.3f}", flush=True)
    print(f"Mean: {statistics.fmean(scores):.3f}")


if __name__ == "__main__":
    main()
