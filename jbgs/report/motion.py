"""What the report shows of objects: events, paths and a heat map. Pictures and paths take bounded memory."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Bool, UInt8

from jbgs.objects import Event, Moment, Stay
from jbgs.report.boxes import with_boxes

MOST_PICTURES, MOST_PATHS = 24, 200
_MOST_POINTS = 40_000
_SIDE = 320


class Highlight(NamedTuple):
    """The frame of an event in which objects cover most."""

    area: int
    moment: Moment
    picture: np.ndarray


class Motion:
    def __init__(self, size: tuple[int, int], zones: Mapping[str, Bool[np.ndarray, "height width"]]) -> None:
        self.size, self.step = size, math.ceil(max(size) / _SIDE)
        self.zones = {name: self.reduced(zone) for name, zone in zones.items()}
        self.visits = np.zeros([math.ceil(side / self.step) for side in size])
        """How often a centroid lay in each cell."""
        self.first: Moment | None = None
        self.last: Moment | None = None
        self.identities = 0
        self.events: list[Event] = []
        self.pictures: dict[Event, np.ndarray] = {}
        """Those of the longest events."""
        self.paths: dict[int, list[tuple[float, float]]] = {}
        """Those of the objects that are there, and the longest of the others."""
        self.totals = {name: np.zeros(4) for name in zones}
        """By zone: objects, entries, frames and seconds."""
        self._highlight: Highlight | None = None
        self._ended: list[int] = []
        self._spacing, self._points = max(size) / 300, 0

    def reduced(self, picture: np.ndarray) -> np.ndarray:
        return picture[:: self.step, :: self.step].copy()

    def add(self, moment: Moment, picture: UInt8[np.ndarray, "height width *channel"], event: Event | None) -> None:
        """A frame, its `reduced` picture, and the event that is under way."""
        self.first, self.last = self.first or moment, moment
        area = sum(thing.area for thing in moment.objects)
        if event and (event.first_frame == moment.frame or not self._highlight or area > self._highlight.area):
            self._highlight = Highlight(area, moment, picture)
        for id, x, y, *_ in moment.objects:
            self.identities = max(self.identities, id)
            self.visits[int(y) // self.step, int(x) // self.step] += 1
            path = self.paths.setdefault(id, [])
            if not path or math.dist(path[-1], (x, y)) >= self._spacing:
                path.append((x, y))
                self._points += 1
        if moment.ended:
            self._ended = sorted([*self._ended, *moment.ended], key=lambda id: -len(self.paths[id]))
            while len(self._ended) > MOST_PATHS:
                self._points -= len(self.paths.pop(self._ended.pop()))
        if self._points > _MOST_POINTS + 2 * len(self.paths):
            self.paths = {id: path[::2] for id, path in self.paths.items()}
            self._spacing, self._points = 2 * self._spacing, sum(map(len, self.paths.values()))

    def add_event(self, event: Event) -> None:
        """An event that is over. It comes before any frame of the next."""
        self.events.append(event)
        if self._highlight:
            self.pictures[event] = with_boxes(self._highlight.picture, self._highlight.moment.objects, self.step)
        if len(self.pictures) > MOST_PICTURES:
            del self.pictures[min(reversed(self.pictures), key=lambda x: x.last_frame - x.first_frame)]

    def add_stay(self, stay: Stay) -> None:
        self.totals[stay.zone] += 1, stay.entries, stay.frames, stay.seconds or 0

    def heat_map(self) -> UInt8[np.ndarray, "height width 4"]:
        """From clear through red to yellow. The scale is a square root, so that a resting place hides no path."""
        heat = np.sqrt(scipy.ndimage.gaussian_filter(self.visits, max(self.visits.shape) / 120))
        heat /= heat.max() or 1
        channels = 0.45 + 1.5 * heat, 1.7 * heat - 0.7, 0.5 - 1.5 * heat, np.minimum(4 * heat, 0.9)
        return (255 * np.stack(channels, axis=-1).clip(0, 1)).astype(np.uint8)

    def zone_outlines(self) -> UInt8[np.ndarray, "height width 4"]:
        edges = np.zeros(self.visits.shape, bool)
        for zone in self.zones.values():
            edges |= zone & ~scipy.ndimage.binary_erosion(zone)
        return edges[..., None] * np.full((1, 1, 4), 255, np.uint8)
