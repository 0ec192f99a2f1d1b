"""Single frames of a video, without decoding what they do not depend on."""

import collections
import itertools

import av
import numpy as np
from av.container import InputContainer
from av.video.frame import PictureType

from jbgs.io.packets import Stamps, decode, demux


class Seeker:
    """Goes forward through a file. If it `jumps`, it goes on from the last key frame before each frame."""

    def __init__(self, container: InputContainer, stream: av.VideoStream, stamps: Stamps, jumps: bool) -> None:
        self.stream, self.jumps, self._stamps = stream, jumps, stamps
        self._packets = enumerate(itertools.chain(demux(container, stream), [None]))
        self._decoded = collections.deque[av.VideoFrame]()
        self._landing: int | None = None
        """The stamp of the key frame that was jumped to, until that has proved to be a whole picture."""
        stream.codec_context.thread_type = "AUTO"

    def _decode_more(self, stamp: int) -> bool:
        """One more packet on the way to the frame with this stamp, unless the file has ended."""
        decoder, stamps = self.stream.codec_context, self._stamps
        key = np.searchsorted(stamps.keys, stamp, "right") - 1 if self.jumps else 0
        for passed, (number, packet) in enumerate(self._packets):
            if number < stamps.key_packets[key]:
                continue
            if passed:
                decoder.flush_buffers()
                self._landing = stamps.keys[key]
            # What HEVC calls a non-reference frame may yet serve a higher temporal layer.
            is_early = decoder.name == "h264" and packet is not None and (packet.pts or 0) < stamp
            decoder.skip_frame = "NONREF" if is_early else "DEFAULT"
            self._decoded.extend(decode(decoder, packet) or ())
            return True
        return False

    def frame(self, number: int) -> av.VideoFrame | None:
        """The frame with this number from 0, which is not below the last one's, or None if it did not come out."""
        stamp = int(self._stamps.frames[number])
        while self._decoded or self._decode_more(stamp):
            if not self._decoded:
                continue
            frame = self._decoded[0]
            if frame.pts == self._landing and frame.pict_type == PictureType.I:
                self._landing = None
            if (frame.pts or 0) >= stamp:
                return frame if frame.pts == stamp and self._landing is None else None
            self._decoded.popleft()
        return None
