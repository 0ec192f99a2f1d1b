"""A video of each event: cut out of a recording afterwards, or written as the frames pass."""

import collections
import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from jbgs.io.clip import Clip
from jbgs.jobs.exports import open_video
from jbgs.method import Frame
from jbgs.objects import Event
from jbgs.objects.rules import USUAL_RATE

_MARGIN_SECONDS = 1
"""What a clip shows before and after its event."""
Pictures = Callable[[Iterable[int]], Iterable[tuple[int, Frame]]]
"""Reads the frames at rising places from 0, each with its place. It passes over places without a frame."""


def _margin(clip: Clip) -> int:
    return round(_MARGIN_SECONDS * (clip.rate or USUAL_RATE))


def _path(folder: Path, number: int) -> Path:
    return folder / f"event{number:06d}.mp4"


def _stretches(events: Sequence[Event], frames: int, margin: int) -> Iterator[range]:
    """Each event's places from 0, with a margin that reaches at most half way to the next."""
    middles = ((a.last_frame + b.first_frame - 1) // 2 for a, b in itertools.pairwise(events))
    for event, (low, high) in zip(events, itertools.pairwise([0, *middles, frames]), strict=False):
        yield range(max(event.first_frame - 1 - margin, low), min(event.last_frame + margin, high))


def cut_clips(folder: Path, events: Sequence[Event], frames: int, clip: Clip, pictures: Pictures) -> None:
    stretches = list(_stretches(events, frames, _margin(clip)))
    starts = np.array([stretch.start for stretch in stretches])
    wanted = pictures(itertools.chain.from_iterable(stretches)) if events else ()
    for number, part in itertools.groupby(wanted, lambda item: starts.searchsorted(item[0], "right")):
        with open_video(_path(folder, number), clip) as video:
            for _, picture in part:
                video.write(picture)


class Recorder(contextlib.ExitStack):
    """Writes a clip from just before its event until the event is known to be over. Only then does it get its name."""

    def __init__(self, folder: Path, clip: Clip) -> None:
        super().__init__()
        self._clip, self._unfinished = clip, folder / ".unfinished.mp4"
        self._before: collections.deque[Frame] = collections.deque(maxlen=_margin(clip) + 1)
        self._write: Callable[[Frame], None] | None = None
        self._first_frame: int | None = None

    def add(self, picture: Frame | None, over: Sequence[Event], current: Event | None) -> None:
        """A frame, the event that it showed to be over, and the one under way. At the end, there is no frame."""
        if self._write and (current is None or current.first_frame != self._first_frame):
            self.close()
            self._write = None
            if over:
                self._unfinished.replace(_path(self._unfinished.parent, over[0].event))
            else:
                self._unfinished.unlink()
        if picture is not None:
            self._before.append(picture)
        if current and not self._write:
            self._write = self.enter_context(open_video(self._unfinished, self._clip)).write
            self._first_frame = current.first_frame
        while self._write and self._before:
            self._write(self._before.popleft())
