"""How well `jbgs segment --objects` follows animals, against reference positions. It needs motmetrics.

Each folder in DATA holds one video and `positions.csv`, with the columns frame (from 1), id, x and y.
"""

import argparse
import json
import tempfile
from collections.abc import Iterable
from pathlib import Path

import motmetrics
import numpy as np
import pandas as pd

from jbgs import cli
from jbgs.io.folders import numbered_images, recording_files
from jbgs.io.images import read_mask

NEAR_MASK = 5
"""Pixels from a reference position within which the mask must have foreground."""
GATE = 20
"""Pixels within which an object is at a reference position."""


def still_identities(reference: pd.DataFrame, gate: float) -> list[int]:
    """Those that never leave one spot. No background subtraction sees them, so they are neither wanted nor stray."""
    places = reference.groupby("id")[["x", "y"]]
    extent = (places.max() - places.min()).max(axis=1)
    return extent.index[extent <= gate].tolist()


def share_on_masks(masks: Iterable[tuple[int, np.ndarray]], wanted: pd.DataFrame) -> float:
    """The share of the wanted positions that have foreground nearby. Each mask comes with its frame."""
    positions, found = {frame: rows[["x", "y"]].to_numpy() for frame, rows in wanted.groupby("frame")}, 0
    for frame, mask in masks:
        for x, y in positions.get(frame, ()):
            left, top = max(int(x) - NEAR_MASK, 0), max(int(y) - NEAR_MASK, 0)
            rows, columns = np.nonzero(mask[top : int(y) + NEAR_MASK + 2, left : int(x) + NEAR_MASK + 2])
            found += bool((np.hypot(columns + left - x, rows + top - y) <= NEAR_MASK).any())
    return found / len(wanted)


def score_tracks(objects: pd.DataFrame, reference: pd.DataFrame, gate: float = GATE) -> dict[str, float]:
    """IDF1, and the share of frames with an object far from every reference position, in the reference's frames."""
    still, accumulator, strays = still_identities(reference, gate), motmetrics.MOTAccumulator(), []
    found = {frame: rows.to_numpy() for frame, rows in objects[["id", "x", "y"]].groupby(objects["frame"])}
    for frame, rows in reference[["id", "x", "y"]].groupby(reference["frame"]):
        truth, ours = rows.to_numpy(), found.get(frame, np.zeros((0, 3)))
        distance = np.linalg.norm(truth[:, None, 1:] - ours[None, :, 1:], axis=-1)
        is_near, is_wanted = distance <= gate, ~np.isin(truth[:, 0], still)
        counts = is_near[is_wanted].any(axis=0) | ~is_near.any(axis=0)
        strays.append(not is_near.any(axis=0).all())
        costs = np.where(is_near, distance, np.nan)[is_wanted][:, counts]
        accumulator.update(truth[is_wanted, 0].astype(int), ours[counts, 0].astype(int), costs, frame)
    idf1 = motmetrics.metrics.create().compute(accumulator, metrics=["idf1"])["idf1"].item()
    return {"frames_with_stray": float(np.mean(strays)), "idf1": idf1, "identities": objects["id"].nunique()}


def score_video(folder: Path, out: Path, gate: float, options: list[str]) -> dict[str, float]:
    video = recording_files(folder)[0][0]
    if cli.main(["segment", str(video), "--out", str(out), "--objects", "--no-backgrounds", *options]):
        raise SystemExit(1)
    reference = pd.read_csv(folder / "positions.csv")
    wanted = reference[~reference["id"].isin(still_identities(reference, gate))]
    masks = ((frame, read_mask(path)) for frame, path in numbered_images(out / "masks").items())
    return {"on_mask": share_on_masks(masks, wanted)} | score_tracks(pd.read_csv(out / "objects.csv"), reference, gate)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Further options go to `jbgs segment`.")
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--gate", type=float, default=GATE, metavar="PX", help=f"default: {GATE}")
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep the results here")
    parser.add_argument("--json", type=Path, metavar="FILE")
    arguments, options = parser.parse_known_args()
    folders = sorted(path.parent for path in arguments.data.rglob("positions.csv"))
    if not folders:
        parser.error(f"{arguments.data} holds no positions.csv")
    with tempfile.TemporaryDirectory() as scratch:
        out = arguments.out or Path(scratch)
        scores = {x.name: score_video(x, out / x.name, arguments.gate, options) for x in folders}
    print(pd.DataFrame.from_dict(scores, orient="index").round(4).to_string())
    if arguments.json:
        arguments.json.write_text(json.dumps(scores, indent=1))


if __name__ == "__main__":
    main()
