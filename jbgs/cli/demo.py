"""`jbgs demo`: both methods on generated clips."""

import argparse
from pathlib import Path

import numpy as np

from jbgs.cli.console import progress_bars
from jbgs.datasets.synthetic import photon_scene, street
from jbgs.datasets.truth import Truth
from jbgs.evaluation.scoring import Tally, score_folder
from jbgs.fast.recipe import FAST
from jbgs.io.clip import Clip
from jbgs.io.images import read_image, write_image
from jbgs.io.opening import open_clip
from jbgs.io.workspace import Workspace
from jbgs.jobs.lifecycle import run_job
from jbgs.jobs.poisson import PoissonJob
from jbgs.jobs.segment import SegmentJob
from jbgs.metrics import MOTION
from jbgs.report.sheet import grid
from jbgs.report.summary import thumbnail
from jbgs.runtime.devices import device_name
from jbgs.runtime.monitor import Monitor

Row = tuple[str, dict[str, np.ndarray]]
_SETTLING = 60


def _clip(name: str, frames: np.ndarray) -> Clip:
    return open_clip(frames, name=name)


def _truth(masks: np.ndarray, first: int = 0) -> Truth:
    return Truth("the generated truth", range(first, len(masks)), lambda i: masks[i] * np.uint8(MOTION), [])


def _segment(out: Path, monitor: Monitor) -> Row:
    frames, masks = map(np.stack, zip(*street(), strict=True))
    job = SegmentJob(_clip("A generated street", frames), out, FAST, scorer=Tally(_truth(masks)))
    print(f"The fast method: F {run_job(job, monitor)['scores']['f_measure']:.3f}; see {out / 'report.html'}")
    background, mask = (
        read_image(out / "backgrounds" / "bg000025.jpg"),
        read_image(out / "masks" / "bin000025.png"),
    )
    return "segment", {"frame": frames[24], "background": background, "mask": mask}


def _poisson(out: Path, monitor: Monitor) -> Row:
    scene = photon_scene(110, (120, 160))
    run_job(PoissonJob(_clip("Generated photon counts", scene.counts), out), monitor)
    score = score_folder(out, _truth(scene.masks, _SETTLING))["f_measure"]
    print(f"DFS, at 5 photons a pixel or fewer: F {score:.3f}; see {out / 'report.html'}")
    background, mask = np.load(out / "background.npy")[100], read_image(out / "masks" / "bin000101.png")
    return "poisson", {
        "counts": thumbnail(scene.counts[100], 6),
        "background": thumbnail(background, 3),
        "mask": mask,
    }


def run(arguments: argparse.Namespace) -> None:
    out = arguments.out
    with Workspace(out, "demo", "demo") as space, progress_bars() as listener:
        space.claim(["demo.png"])
        print(f"Running on {device_name()}")
        rows = [
            show(out / name, Monitor(listener(f"{name}:")))
            for name, show in (("segment", _segment), ("poisson", _poisson))
        ]
        write_image(space.path("demo.png"), grid(rows, height=180))
        space.publish(last="demo.png")
    print(f"Pictures: {out / 'demo.png'}")
