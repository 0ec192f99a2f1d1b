"""Decoding a pipe, a camera or a stream, and connecting again after a dropout."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import av
from av.container import InputContainer

from jbgs.errors import InputError
from jbgs.io.addresses import Address
from jbgs.io.packets import decode
from jbgs.io.parts import BREAKS_OFF
from jbgs.io.playback import Clock, Screen

SCHEMES = "rtsp", "rtsps", "http", "https", "rtmp", "rtmps", "srt", "tcp", "udp", "rtp"
_OPTIONS = {"rtsp": {"rtsp_flags": "prefer_tcp"}, "udp": {"overrun_nonfatal": "1"}}
"""Over TCP, no packet is lost while the reader is busy. Over UDP, such a loss must not end the stream."""
_CAMERA_FORMATS = {"linux": "v4l2", "darwin": "avfoundation", "win32": "dshow"}
_SILENCE = 10.0
"""After this many seconds without data, a connection counts as lost."""
_FIRST_WAIT, _LONGEST_WAIT = 0.25, 5.0


class Received(NamedTuple):
    frame: av.VideoFrame
    number: int
    """From 1, among all that were decoded."""
    seconds: float
    """Since the first. A dropout counts for as long as it took."""


def _open(address: Address) -> InputContainer:
    options = {"fflags": "-genpts"}
    if address.kind == "camera":
        kind, device = _CAMERA_FORMATS.get(sys.platform, "v4l2"), address.secret
        if kind == "v4l2" and device.isdigit():
            device = f"/dev/video{device}"
        # Its default of 29.97 is a rate that few cameras have.
        options |= {"framerate": "30"} if kind == "avfoundation" else {}
        return av.open(f"video={device}" if kind == "dshow" else device, "r", kind, options, timeout=_SILENCE)
    if address.kind == "pipe":
        return av.open(address.secret, "r", container_options=options | {"protocol_whitelist": "pipe,file"})
    if (scheme := address.secret.partition("://")[0]) not in SCHEMES:
        raise InputError(f"{address}: a stream's address must begin with one of {', '.join(SCHEMES)}, and then ://")
    # A playlist from the network must not be able to name a local file.
    options["protocol_whitelist"] = ",".join([*SCHEMES, "tls", "crypto", "httpproxy"])
    options |= {"analyzeduration": "1000000"} | _OPTIONS.get(scheme, {})
    return av.open(address.secret, "r", container_options=options, timeout=_SILENCE)


class Receiver:
    """The frames of an address. What is known of them is set once the first has come."""

    screen: Screen
    rate: float | None = None
    is_live = False
    """Whether it goes on without waiting, unlike a pipe or a file on a server."""

    def __init__(
        self, address: Address, channel: int | None, patience: float, tell: Callable[[str, Received], None]
    ) -> None:
        """`tell` hears of each fault, with the last frame before it. After a dropout, `patience` seconds are waited."""
        self._address, self._channel, self._patience, self._tell = address, channel, patience, tell
        self._last: Received | None = None
        self._last_arrival = 0.0

    def _connection(self) -> Iterator[Received]:
        with _open(self._address) as container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or stream.codec_context is None or container.format.name == "tty":
                raise InputError(f"{self._address}: holds no video")
            if self._last is None:
                self.rate = float(stream.average_rate or stream.guessed_rate or 0) or None
                is_endless = container.duration is None and (container.size or 0) <= 0
                self.is_live = self._address.kind == "camera" or (self._address.kind == "stream" and is_endless)
            # FFmpeg makes up times for Motion JPEG and bare H.264, at 25 frames a second.
            by_arrival = self.is_live and bool(container.format.flags & av.format.Flags.no_timestamps.value)
            # Threads over frames would hold some back.
            stream.codec_context.thread_type = "NONE" if stream.codec_context.name == "h264" else "SLICE"
            clock, start = Clock(self.rate), None
            for packet in container.demux(stream):
                frames = decode(stream.codec_context, packet)
                if self._last and start and (frames is None or any(frame.is_corrupt for frame in frames)):
                    self._tell("pictures are damaged or missing", self._last)
                for frame in frames or ():
                    now, last = time.monotonic(), self._last
                    if last is None:
                        self.screen = Screen(frame, stream, self._address, self._channel)
                    number = last.number + 1 if last else 1
                    start = start or (now, last.seconds + now - self._last_arrival if last else 0.0, number)
                    seconds = now - start[0] if by_arrival else clock.time(frame, float(stream.time_base))
                    seconds = (number - start[2]) / (self.rate or 25) if seconds is None else seconds
                    self._last, self._last_arrival = Received(frame, number, start[1] + seconds), now
                    yield self._last

    def frames(self, is_over: Callable[[], bool]) -> Iterator[Received]:
        """Until the source ends or `is_over()`. If no frame comes at all, that is an `InputError`."""
        wait, lost_at = _FIRST_WAIT, math.inf
        while not is_over():
            cause = None
            try:
                for received in self._connection():
                    wait, lost_at = _FIRST_WAIT, math.inf
                    yield received
            except av.FFmpegError as error:
                # The error as a whole quotes the address.
                cause = "no data came in time" if isinstance(error, av.ExitError) else error.strerror
            except InputError:
                if self._last is None:
                    raise
            if self._last is None:
                raise InputError(f"{self._address}: cannot be read: {cause or 'it holds no frames'}")
            if not self.is_live:
                return self._tell(f"{BREAKS_OFF} ({cause})", self._last) if cause else None
            if lost_at == math.inf:
                lost_at = time.monotonic()
                self._tell(f"the connection was lost ({cause or 'the source closed it'})", self._last)
            if (left := lost_at + self._patience - time.monotonic()) <= 0:
                return None
            time.sleep(min(wait, left))
            wait = min(2 * wait, _LONGEST_WAIT)
        return None
