"""Decoded video as a player shows it: when, and which way up."""

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from jbgs.io.parts import one_channel
from jbgs.io.pictures import Picture, check_pixels


class Clock:
    """Seconds since the first frame. Where recordings were joined and the stamps start again, it runs on."""

    def __init__(self, rate: float | None) -> None:
        self._period = 1 / (rate or 25)
        self._zero: float | None = None
        self._start = self._now = 0.0
        self.jumped = False
        """The last frame came late."""

    def time(self, frame: av.VideoFrame, unit: float) -> float | None:
        stamp = None if frame.best_effort_timestamp is None else frame.best_effort_timestamp * unit
        if self._zero is None:
            self._zero = stamp
            return None if stamp is None else 0.0
        due = self._now + self._period
        if (
            stamp is not None
            and stamp - self._zero < self._now
            and not self._start < stamp - self._zero > self._now - 1
        ):
            self._zero, self._start = stamp - due, due
        self._now = due if stamp is None else max(stamp - self._zero, self._now)
        self.jumped = self._now > due + self._period / 2
        return self._now


class Screen:
    """Frames as a player shows them: stretched, turned, and all at the size of the first."""

    def __init__(self, first: av.VideoFrame, stream: av.VideoStream, path: object, channel: int | None) -> None:
        self._path, self._channel, self._reformatter = path, channel, VideoReformatter()
        self._size = round(first.width * float(stream.sample_aspect_ratio or 1)), first.height
        check_pixels(*self._size[::-1], path)
        deep = first.format.components[0].bits > 8
        if first.format.name.startswith("grayf"):
            self._layout = "grayf32le"
        elif first.format.name.startswith("gray"):
            self._layout = "gray16le" if deep else "gray"
        else:
            self._layout = "rgb48le" if deep and first.format.is_rgb else "rgb24"
        matrix = first.side_data.get("DISPLAYMATRIX")
        self._matrix = [1, 0, 0, 0, 1] if matrix is None else np.frombuffer(bytes(matrix), np.int32)[:5].tolist()

    def show(self, frame: av.VideoFrame) -> Picture:
        image = self._reformatter.reformat(frame, *self._size, self._layout).to_ndarray()
        a, b, _, c, d = self._matrix
        if abs(b) > abs(a):
            image, a, d = image.swapaxes(0, 1), c, b
        return one_channel(image[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1], self._channel, self._path)
