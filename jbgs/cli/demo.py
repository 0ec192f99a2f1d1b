"""`jbgs demo`: both methods on generated clips."""

import argparse
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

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
from jbgs.jobs.tracking import Tracking
from jbgs.metrics import MOTION
from jbgs.objects import track
from jbgs.report.boxes import with_boxes
from jbgs.report.sheet import grid
from jbgs.report.summary import thumbnail
from jbgs.runtime.devices import device_name
from jbgs.runtime.monitor import Monitor

Row = tuple[str, dict[str, np.ndarray]]
_FRAMES, _SETTLING = 120, 60


def _clip(name: str, frames: np.ndarray) -> Clip:
    return open_clip(frames, name=name)


def _truth(masks: np.ndarray, first: int = 0) -> Truth:
    return Truth("the generated truth", range(first, len(masks)), lambda i: masks[i] * np.uint8(MOTION), [])


def _evening() -> tuple[np.ndarray, np.ndarray]:
    """The street and its masks. The shapes cast shadows, and half way through, a lamp takes over from the sun."""
    frames, masks = map(np.stack, zip(*street(_FRAMES, (180, 240)), strict=True))
    shadows = gaussian_filter(np.roll(masks, (10, 12), (1, 2)).astype(np.float32), (0, 1.5, 1.5)) * ~masks
    shadows[:, :, :12] = 0
    y, x = np.mgrid[:180, :240][..., None]
    lamp = (0.12, 0.15, 0.3) + np.exp(-((y - 60) ** 2 + (x - 150) ** 2) / 90**2) * (1.1, 0.85, 0.4)
    light = np.where(np.arange(_FRAMES)[:, None, None, None] < _FRAMES // 2, 1 - 0.45 * shadows[..., None], lamp)
    return (frames * light).clip(0, 255).round().astype(np.uint8), masks


def _segment(out: Path, monitor: Monitor) -> list[Row]:
    frames, truth = _evening()
    clip, tracking = _clip("A generated street", frames), Tracking(["objects", "events"])
    job = SegmentJob(clip, out, FAST, scorer=Tally(_truth(truth)), tracking=tracking)
    print(f"The fast method: F {run_job(job, monitor)['scores']['f_measure']:.3f}; see {out / 'report.html'}")
    masks = [read_image(file) for file in sorted((out / "masks").glob("*.png"))]
    moments = list(track(masks))

    def pictures(i: int) -> dict[str, np.ndarray]:
        background = read_image(out / "backgrounds" / f"bg{i + 1:06}.jpg")
        objects = with_boxes(frames[i], moments[i].objects)
        return {"frame": frames[i], "background": background, "mask": masks[i], "objects": objects}

    return [("segment, in the sun", pictures(24)), ("segment, under a lamp", pictures(_FRAMES - 8))]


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
        rows = _segment(out / "segment", Monitor(listener("segment:")))
        rows.append(_poisson(out / "poisson", Monitor(listener("poisson:"))))
        write_image(space.path("demo.png"), grid(rows, height=180))
        space.publish(last="demo.png")
    print(f"Pictures: {out / 'demo.png'}")
