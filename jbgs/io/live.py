"""A pipe, a camera or a stream as a clip that can be gone through once."""

import contextlib
import dataclasses
import functools
import math
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future

from jbgs.errors import InputError
from jbgs.io.addresses import Address
from jbgs.io.backlog import Backlog
from jbgs.io.clip import Clip, Frame, Origin
from jbgs.io.damage import Damage, add_damage
from jbgs.io.parts import Choice
from jbgs.io.pictures import check_frame
from jbgs.io.receiving import Received, Receiver

_ROOM_PIXELS, _ROOM_FRAMES = 150_000_000, 500
"""For the frames that wait. A source that does not skip needs only a few."""
_MOST_DAMAGE = 1000
"""Of more places than this, only the first and the latest are kept."""
_NOTICE_SECONDS = 10.0


class Feed:
    """Receives frames in a thread, so that a live source is read in time and a silent one can be left."""

    def __init__(
        self,
        address: Address,
        kept: slice,
        channel: int | None,
        patience: float,
        say: Callable[[str], None],
        stop: threading.Event,
    ) -> None:
        self.receiver, self.backlog = Receiver(address, channel, patience, self._fault), Backlog[Received]()
        self.damage: list[Damage] = []
        self.first: Future[Frame] = Future()
        self._name, self._kept, self._say, self._stop = address.name, kept, say, stop
        self._outcome: Future[None] = Future()
        # A read from a silent pipe cannot be broken off, so the process must be able to end without this thread.
        self._thread = threading.Thread(target=self._receive, daemon=True)
        self._thread.start()

    def _fault(self, cause: str, last: Received) -> None:
        known = [place.cause for place in self.damage[-1:] if place.last_frame >= last.number - 25]
        add_damage(self.damage, Damage(self._name, last.number + 1, last.number + 1, last.seconds, cause))
        del self.damage[_MOST_DAMAGE:-1]
        if self.receiver.is_live and not any(cause in old for old in known):
            self._say(f"{self._name}, after frame {last.number}: {cause}")

    def _picture(self, received: Received) -> Frame:
        return check_frame(self.receiver.screen.show(received.frame), self._name)

    def _receive(self) -> None:
        start, stop, step = self._kept.start, self._kept.stop or math.inf, self._kept.step
        try:
            for received in self.receiver.frames(lambda: self.backlog.is_closed):
                if received.number > start and (received.number - 1 - start) % step == 0:
                    if not self.first.done():
                        self.first.set_result(self._picture(received))
                    room = min(_ROOM_PIXELS // (received.frame.width * received.frame.height), _ROOM_FRAMES)
                    self.backlog.put(
                        received, received.seconds, room if self.receiver.is_live else 4, self.receiver.is_live
                    )
                if received.number >= stop or self.backlog.is_closed:
                    break
            if not self.first.done():
                raise InputError(f"{self._name}: holds no frames from frame {start + 1} on")
            self._outcome.set_result(None)
        except Exception as error:
            (self._outcome if self.first.done() else self.first).set_exception(error)
        finally:
            self.backlog.close()

    def frames(self) -> Iterator[tuple[Origin, Frame]]:
        """Until the source ends or the user stops. A frame that was skipped leaves its place empty."""
        told, told_at, is_first = 0, -math.inf, True
        while is_first or not self._stop.is_set():
            has_ended = self.backlog.is_closed
            if (received := self.backlog.get(0.1)) is None:
                if has_ended:
                    return self._outcome.result()
                continue
            if self.backlog.skipped > told and time.monotonic() > told_at + _NOTICE_SECONDS:
                told, told_at = self.backlog.skipped, time.monotonic()
                self._say(f"{self._name}: falling behind, so frames are skipped: {told} so far")
            position, is_first = (received.number - 1 - self._kept.start) // self._kept.step, False
            yield Origin(position, self._name, received.number, received.seconds), self._picture(received)
        return None

    def close(self) -> None:
        self.backlog.close()
        self._thread.join(0.5)


@dataclasses.dataclass(frozen=True)
class LiveClip(Clip):
    """It has no files and no count, and only `frames` reads it."""

    feed: Feed = dataclasses.field(kw_only=True)

    @property
    def rate(self) -> float | None:
        return self.feed.receiver.rate and self.feed.receiver.rate / self.kept.step

    @functools.cached_property
    def first(self) -> Frame:
        return self.feed.first.result()

    @functools.cached_property
    def digest(self) -> str:
        """No other input is the same."""
        return uuid.uuid4().hex

    @property
    def damage(self) -> list[Damage]:
        return list(self.feed.damage)

    def frames(self) -> Iterator[tuple[Origin, Frame]]:
        return self.feed.frames()


@contextlib.contextmanager
def open_live(
    address: Address,
    say: Callable[[str], None],
    stop: threading.Event,
    patience: float = math.inf,
    *,
    start: int | None = None,
    end: int | None = None,
    step: int | None = None,
    series: int | None = None,
    channel: int | None = None,
) -> Iterator[LiveClip]:
    """Connect, and wait for the first frame. `say` hears of dropouts and skipped frames, and `stop` ends the clip."""
    if series not in (None, 1):
        raise InputError(f"{address}: has no series {series}, only 1")
    kept = slice((start or 1) - 1, end, step or 1)
    with contextlib.closing(Feed(address, kept, channel, patience, say, stop)) as feed:
        feed.first.result()
        yield LiveClip(address.name, (), kept, Choice(series, channel), feed=feed)
