"""The blobs of one mask. They are kept as runs of pixels, so the empty part of a mask costs next to nothing."""

from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Bool, Float, Int, Shaped

POINTS = 32
BLOB = np.dtype(
    [
        ("area", float),
        ("centre", float, 2),
        ("spread", float, (2, 2)),  # the covariance of its pixels
        ("size", float),  # the side of a square with as much spread
        ("box", int, 4),  # left, top, width, height
        ("points", np.float32, (POINTS, 2)),  # pixels from all over it
    ]
)
"""Positions are (x, y)."""
Blobs = Shaped[np.ndarray, " blob"]
_NEAR = 0.3
"""A crumb joins its body across a gap of this share of the body's size."""
CRUMB = 0.25
"""A piece below this share of its neighbour's area is a limb or a tail of it."""
_PAIRS_AT_ONCE = 256
# One point in each of as many equal parts. The golden ratio keeps them from lining up in a column.
_SHARES = (np.arange(POINTS) + (0.5 + 0.618034 * np.arange(POINTS)) % 1) / POINTS


class Runs(NamedTuple):
    """Horizontal stretches of foreground."""

    x: Int[np.ndarray, " run"]
    y: Int[np.ndarray, " run"]
    length: Int[np.ndarray, " run"]
    label: Int[np.ndarray, " run"]

    def where(self, chosen: np.ndarray) -> "Runs":
        return Runs(*(column[chosen] for column in self))

    def pixels(self) -> Int[np.ndarray, "pixel 2"]:
        x = np.repeat(self.x + self.length - self.length.cumsum(), self.length) + np.arange(self.length.sum())
        return np.stack([x, np.repeat(self.y, self.length)], axis=1)

    @staticmethod
    def of_pixels(pixels: Int[np.ndarray, "pixel 2"], claims: Bool[np.ndarray, "label pixel"]) -> "Runs":
        """The runs of the pixels that each label claims. The pixels are in reading order."""
        label, pixel = np.nonzero(claims)
        x, y = pixels[:, 0][pixel], pixels[:, 1][pixel]
        first = np.flatnonzero(np.concatenate([[True], (np.diff(x) != 1) | (np.diff(y) != 0) | (np.diff(label) != 0)]))
        return Runs(x[first], y[first], np.diff(first, append=len(x)), label[first])

    def label_at(self, points: Float[np.ndarray, "*point 2"]) -> Int[np.ndarray, "*point"]:
        """The label under each point, or -1. The runs must be in reading order."""
        x, y = np.moveaxis(points.round().astype(np.int64), -1, 0)
        run = np.searchsorted((self.y << 32) + self.x, (y << 32) + x, "right") - 1
        along = x - self.x[run]
        return np.where((self.y[run] == y) & (along >= 0) & (along < self.length[run]), self.label[run], -1)


def _with_next(occupied: Bool[np.ndarray, " line"]) -> Int[np.ndarray, " kept"]:
    """The occupied lines, and after each stretch an empty one that keeps it from the next."""
    occupied[1:] |= occupied[:-1].copy()
    return np.flatnonzero(occupied)


def _connected(mask: Bool[np.ndarray, "height width"]) -> Runs:
    rows = _with_next(np.asarray(mask.any(axis=1)))
    if not len(rows):
        return Runs(rows, rows, rows, rows)
    columns = _with_next((band := mask[rows]).any(axis=0))
    packed = np.zeros((len(rows), len(columns) + 2), bool)
    packed[:, 1:-1] = band.take(columns, axis=1)
    edges = np.flatnonzero(packed.ravel()[1:] != packed.ravel()[:-1]) + 1
    starts, stops = edges[::2], edges[1::2]
    labels = scipy.ndimage.label(packed, np.ones((3, 3), bool))[0].ravel()[starts] - 1
    y, x = np.divmod(starts, packed.shape[1])
    return Runs(columns[x - 1], rows[y], stops - starts, labels)


def measure(runs: Runs) -> Blobs:
    """A `BLOB` for each label that occurs, in rising order."""
    if not len(runs.label):
        return np.zeros(0, BLOB)
    x, y, length, label = runs.where(np.argsort(runs.label, kind="stable"))
    first = np.flatnonzero(np.concatenate([[True], label[1:] != label[:-1]]))
    middle, blobs = x + (length - 1) / 2, np.empty(len(first), BLOB)
    # Each pixel is a unit square, so even a single one has a spread.
    terms = [np.ones(len(x)), middle, y, middle**2 + length**2 / 12, middle * y, middle * y, y**2 + 1 / 12]
    sums = np.add.reduceat(np.array(terms) * length, first, axis=1).T
    area, centre = sums[:, :1], sums[:, 1:3] / sums[:, :1]
    spread = (sums[:, 3:] / area).reshape(-1, 2, 2) - centre[:, :, None] * centre[:, None]
    blobs["area"], blobs["centre"], blobs["spread"] = area[:, 0], centre, spread
    blobs["size"] = np.sqrt(6 * (spread[:, 0, 0] + spread[:, 1, 1]))
    low, high = np.minimum.reduceat([x, y], first, axis=1), np.maximum.reduceat([x + length, y + 1], first, axis=1)
    blobs["box"] = np.concatenate([low, high - low]).T
    before = length.cumsum() - length
    chosen = before[first, None] + (area * _SHARES).astype(int)
    run = np.searchsorted(before, chosen, "right") - 1
    blobs["points"][..., 0], blobs["points"][..., 1] = x[run] + chosen - before[run], y[run]
    return blobs


def gaps(blobs: Blobs, a: Int[np.ndarray, " pair"], b: Int[np.ndarray, " pair"]) -> Float[np.ndarray, " pair"]:
    """About how far apart the outlines of these pairs are."""
    points = blobs["points"].view(np.complex64)[..., 0]
    # The nearest point lies about this far inside the outline.
    inset = np.sqrt(blobs["area"] / POINTS) / 2
    nearest = np.empty(len(a))
    for part in (slice(start, start + _PAIRS_AT_ONCE) for start in range(0, len(a), _PAIRS_AT_ONCE)):
        nearest[part] = np.abs(points[a[part], :, None] - points[b[part], None]).min(axis=(1, 2))
    return nearest - inset[a] - inset[b]


def _wholes(pieces: Blobs) -> Int[np.ndarray, " blob"]:
    """For each piece, the larger one that it is a crumb of, or itself."""
    area, size, whole = pieces["area"], pieces["size"], np.arange(len(pieces))
    large = np.flatnonzero((CRUMB * area > area.min()) & (_NEAR * size >= 1))
    if not len(large):
        return whole
    around = scipy.spatial.KDTree(pieces["centre"]).query_ball_point(pieces["centre"][large], 1.5 * size[large])
    body, crumb = np.repeat(large, [len(x) for x in around]), np.concatenate(around).astype(int)
    low, high = pieces["box"][:, :2], pieces["box"][:, :2] + pieces["box"][:, 2:]
    between_boxes = np.maximum(low[body] - high[crumb], low[crumb] - high[body]).max(axis=1)
    is_close = (area[crumb] < CRUMB * area[body]) & (between_boxes < _NEAR * size[body])
    body, crumb = body[is_close], crumb[is_close]
    gap = gaps(pieces, body, crumb) / size[body]
    order = np.argsort(gap)[: np.count_nonzero(gap <= _NEAR)]
    crumbs, nearest = np.unique(crumb[order], return_index=True)
    whole[crumbs] = body[order][nearest]
    while (whole != whole[whole]).any():
        whole = whole[whole]
    return whole


def joined(runs: Runs, whole: Int[np.ndarray, " blob"]) -> tuple[Runs, Blobs]:
    """Blobs of the same `whole` as one, labelled anew from 0. Those with -1 are left out."""
    runs = runs.where(whole[runs.label] >= 0)
    runs = runs._replace(label=np.unique(whole[runs.label], return_inverse=True)[1])
    return runs, measure(runs)


def find_blobs(mask: Bool[np.ndarray, "height width"], min_area: float) -> tuple[Runs, Blobs]:
    """The connected pieces of a mask, each with the crumbs around it."""
    runs = _connected(mask)
    pieces = measure(runs)
    if not len(pieces):
        return runs, pieces
    whole = _wholes(pieces)
    whole[np.bincount(whole, pieces["area"])[whole] < min_area] = -1
    return (runs, pieces) if (whole == np.arange(len(whole))).all() else joined(runs, whole)
