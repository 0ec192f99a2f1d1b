"""The results that follow from a job's masks: objects, time in zones, events and their clips."""

import collections
import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, UInt8

from jbgs.errors import OutputError
from jbgs.io.clip import Clip, Origin
from jbgs.io.tables import open_table
from jbgs.io.zones import Zone
from jbgs.jobs.exports import open_video, tint
from jbgs.objects import Event, EventFinder, Moment, Object, Rules, Stay, Tracker, ZoneTimer
from jbgs.objects.rules import DEFAULT, USUAL_RATE
from jbgs.report.boxes import with_boxes
from jbgs.report.motion import Motion
from jbgs.report.summary import Summary

OBJECTS, MOT, ZONES, EVENTS, CLIPS = RESULTS = "objects.csv", "mot.txt", "zones.csv", "events.csv", "clips"
BY_OPTION = {"objects": [OBJECTS], "mot": [MOT], "events": [EVENTS], "clips": [EVENTS, CLIPS]}
_HEADERS = {OBJECTS: ("frame", "seconds", *Object._fields), MOT: (), ZONES: Stay._fields, EVENTS: Event._fields}
_MARGIN_SECONDS = 1
"""What a clip shows before and after its event."""
Picture = UInt8[np.ndarray, "height width 3"]
Pictures = Callable[[Iterable[int]], Iterable[tuple[int, Picture]]]
"""Reads the frames at rising places from 0, each with its place. It passes over places without a frame."""


@dataclasses.dataclass(frozen=True)
class Tracking:
    """What a job is asked to find in its masks."""

    exports: Collection[str] = ()
    """Keys of `BY_OPTION`. Those that an earlier run has left are made anew as well."""
    zones: Sequence[Zone] = ()
    rules: Rules = DEFAULT

    def inputs(self) -> list[Path]:
        return [zone.shape for zone in self.zones if isinstance(zone.shape, Path)]

    def regions(self, clip: Clip) -> dict[str, Bool[np.ndarray, "height width"]]:
        return {zone.name: zone.inside(clip.size) for zone in self.zones}

    def results(self, earlier: Collection[str], folder: Path) -> set[str]:
        if ZONES in earlier and not self.zones:
            raise OutputError(f"{folder / ZONES}: would no longer hold; give each --zone again, or delete this file")
        asked = (result for name in self.exports for result in BY_OPTION[name])
        return {*asked, *([ZONES] if self.zones else []), *({*RESULTS} & {*earlier})}

    def depends_on(self, clip: Clip) -> list[Any]:
        return [dataclasses.astuple(self.rules), [[*item] for item in self.regions(clip).items()]]


class Follower(contextlib.ExitStack):
    """Takes a job's masks in order, and writes the tables and, if its path is given, the overlay."""

    def __init__(self, tracking: Tracking, clip: Clip, paths: dict[str, Path], overlay: Path | None = None) -> None:
        super().__init__()
        zones, self._clip, self._paths, self._rules = tracking.regions(clip), clip, paths, tracking.rules
        self._tracker, self._finder = Tracker(clip.rate, self._rules), EventFinder(clip.rate, self._rules)
        self._timer, self._motion = ZoneTimer(zones, clip.rate), Motion(clip.size, zones)
        self._tables = {x: self.enter_context(open_table(paths[x], _HEADERS[x])) for x in _HEADERS if x in paths}
        self._overlay = self.enter_context(open_video(overlay, clip)) if overlay else None
        # The tracker settles a frame a little later, so its pictures wait here.
        self._waiting: collections.deque[tuple[float | None, Picture, Picture | None]] = collections.deque()

    def add(self, origin: Origin, picture: Picture, mask: Bool[np.ndarray, "height width"]) -> None:
        tinted = tint(picture, mask) if self._overlay else None
        self._waiting.append((origin.seconds, self._motion.reduced(picture), tinted))
        for moment in self._tracker.step(mask, origin.position + 1, origin.seconds):
            self._settle(moment)

    def finish(self, summary: Summary, pictures: Pictures) -> None:
        """Write what is left, and add to the summary."""
        for moment in self._tracker.finish():
            self._settle(moment)
        self._conclude(self._finder.finish(), self._timer.finish())
        summary.motion = motion = self._motion
        summary.record |= {"objects": motion.identities, "events": len(motion.events), "rules": vars(self._rules)}
        if CLIPS in self._paths and motion.last:
            _cut_clips(self._paths[CLIPS], motion.events, motion.last.frame, self._clip, pictures)

    def _write(self, result: str, rows: Iterable[Iterable[Any]]) -> None:
        if result in self._tables:
            self._tables[result](rows)

    def _conclude(self, events: list[Event], stays: list[Stay]) -> None:
        self._write(EVENTS, events)
        self._write(ZONES, stays)
        for event in events:
            self._motion.add_event(event)
        for stay in stays:
            self._motion.add_stay(stay)

    def _settle(self, moment: Moment) -> None:
        seconds, small, tinted = self._waiting.popleft()
        frame, _, objects, _ = moment = moment._replace(seconds=seconds)
        self._write(OBJECTS, ((frame, seconds, *thing) for thing in objects))
        # MOTChallenge counts pixels from 1.
        self._write(MOT, ((frame, x.id, x.left + 1, x.top + 1, x.width, x.height, 1, -1, -1, -1) for x in objects))
        self._conclude(self._finder.step(moment), self._timer.step(moment))
        self._motion.add(moment, small, self._finder.current)
        if self._overlay and tinted is not None:
            self._overlay.write(with_boxes(tinted, objects) if objects else tinted)


def _stretches(events: Sequence[Event], frames: int, margin: int) -> Iterator[range]:
    """Each event's places from 0, with a margin that reaches at most half way to the next."""
    middles = ((a.last_frame + b.first_frame - 1) // 2 for a, b in itertools.pairwise(events))
    for event, (low, high) in zip(events, itertools.pairwise([0, *middles, frames]), strict=False):
        yield range(max(event.first_frame - 1 - margin, low), min(event.last_frame + margin, high))


def _cut_clips(folder: Path, events: Sequence[Event], frames: int, clip: Clip, pictures: Pictures) -> None:
    stretches = list(_stretches(events, frames, round(_MARGIN_SECONDS * (clip.rate or USUAL_RATE))))
    starts = np.array([stretch.start for stretch in stretches])
    wanted = pictures(itertools.chain.from_iterable(stretches)) if events else ()
    for number, part in itertools.groupby(wanted, lambda item: starts.searchsorted(item[0], "right")):
        with open_video(folder / f"event{number:06d}.mp4", clip) as video:
            for _, picture in part:
                video.write(picture)
