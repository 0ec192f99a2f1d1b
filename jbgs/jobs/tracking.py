"""The results that follow from a job's masks: objects, time in zones, events and their clips."""

import collections
import contextlib
import dataclasses
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, UInt8

from jbgs.errors import OutputError
from jbgs.io.clip import Clip, Origin
from jbgs.io.tables import open_table
from jbgs.io.zones import Zone
from jbgs.jobs.clips import Pictures, Recorder, cut_clips
from jbgs.jobs.exports import open_video, tint
from jbgs.objects import Event, EventFinder, Moment, Object, Rules, Stay, Tracker, ZoneTimer
from jbgs.objects.rules import DEFAULT
from jbgs.report.boxes import with_boxes
from jbgs.report.motion import Motion
from jbgs.report.summary import Summary

OBJECTS, MOT, ZONES, EVENTS, CLIPS = RESULTS = "objects.csv", "mot.txt", "zones.csv", "events.csv", "clips"
BY_OPTION = {"objects": [OBJECTS], "mot": [MOT], "events": [EVENTS], "clips": [EVENTS, CLIPS]}
_HEADERS = {OBJECTS: ("frame", "seconds", *Object._fields), MOT: (), ZONES: Stay._fields, EVENTS: Event._fields}
Picture = UInt8[np.ndarray, "height width 3"]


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

    def __init__(
        self,
        tracking: Tracking,
        clip: Clip,
        paths: dict[str, Path],
        overlay: Path | None = None,
        is_online: bool = False,
    ) -> None:
        """If it `is_online`, clips are written as the frames pass."""
        super().__init__()
        zones, self._clip, self._paths, self._rules = tracking.regions(clip), clip, paths, tracking.rules
        self._tracker, self._finder = Tracker(clip.rate, self._rules), EventFinder(clip.rate, self._rules)
        self._timer, self._motion = ZoneTimer(zones, clip.rate), Motion(clip.size, zones)
        self._tables = {x: self.enter_context(open_table(paths[x], _HEADERS[x])) for x in _HEADERS if x in paths}
        self._overlay = self.enter_context(open_video(overlay, clip)) if overlay else None
        self._recorder = self.enter_context(Recorder(paths[CLIPS], clip)) if is_online and CLIPS in paths else None
        # The tracker settles a frame a little later, so its pictures wait here.
        self._waiting: collections.deque[tuple[float | None, Picture, Picture | None, Picture | None]] = (
            collections.deque()
        )

    def add(self, origin: Origin, picture: Picture, mask: Bool[np.ndarray, "height width"]) -> None:
        tinted = tint(picture, mask) if self._overlay else None
        self._waiting.append(
            (origin.seconds, self._motion.reduced(picture), tinted, picture if self._recorder else None)
        )
        for moment in self._tracker.step(mask, origin.position + 1, origin.seconds):
            self._settle(moment)

    def finish(self, summary: Summary, pictures: Pictures | None = None) -> None:
        """Write what is left, and add to the summary. `pictures` reads the frames again, for the clips."""
        for moment in self._tracker.finish():
            self._settle(moment)
        self._conclude(self._finder.finish(), self._timer.finish(), None)
        summary.motion = motion = self._motion
        summary.record |= {"objects": motion.identities, "events": len(motion.events), "rules": vars(self._rules)}
        if CLIPS in self._paths and motion.last and pictures:
            cut_clips(self._paths[CLIPS], motion.events, motion.last.frame, self._clip, pictures)

    def _write(self, result: str, rows: Iterable[Iterable[Any]]) -> None:
        if result in self._tables:
            self._tables[result](rows)

    def _conclude(self, events: list[Event], stays: list[Stay], picture: Picture | None) -> None:
        if self._recorder:
            self._recorder.add(picture, events, self._finder.current)
        self._write(EVENTS, events)
        self._write(ZONES, stays)
        for event in events:
            self._motion.add_event(event)
        for stay in stays:
            self._motion.add_stay(stay)

    def _settle(self, moment: Moment) -> None:
        seconds, small, tinted, picture = self._waiting.popleft()
        frame, _, objects, _ = moment = moment._replace(seconds=seconds)
        self._write(OBJECTS, ((frame, seconds, *thing) for thing in objects))
        # MOTChallenge counts pixels from 1.
        self._write(MOT, ((frame, x.id, x.left + 1, x.top + 1, x.width, x.height, 1, -1, -1, -1) for x in objects))
        self._conclude(self._finder.step(moment), self._timer.step(moment), picture)
        self._motion.add(moment, small, self._finder.current)
        if self._overlay and tinted is not None:
            self._overlay.write(with_boxes(tinted, objects) if objects else tinted)
