"""Video files. These use PyAV itself: imageio's plugin hides rotation, timestamps and damage."""

import contextlib
import functools
import hashlib
import io
import itertools
import math
import threading
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import av.logging
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from jaxtyping import UInt8

from jbgs.io.parts import BREAKS_OFF, Choice, Part, Stored, UnreadableError, one_channel
from jbgs.io.pictures import Picture, check_pixels

_PLAYLISTS = {"hls", "dash", "concat"}
_SPOILT, _LOST = "pictures are damaged or missing", "frames are missing"
_JOIN_PACKETS = 3
"""Where two transport streams were joined, FFmpeg marks a packet as corrupt, this near before a key frame."""
_LONGEST_LOSS = 10
"""A shorter gap, in seconds, shows that such a mark is a loss after all."""
_FEW_KEYS = 8
"""Fewer key frames than this do not stand for a file."""
_FFMPEG_LOG = threading.Lock()


class _Survey(NamedTuple):
    """What a file's packets tell without being decoded. They are numbered from 0."""

    start: int
    """The first key frame; a recording may begin before it."""
    frames: int
    keys: int
    corrupt: set[int]
    by_index: bool
    """The file's index lists packets that reading it in order does not find."""
    skips: bool
    """FFmpeg passed over something, so a gap in time is a loss, not a variable rate."""
    breaks_off: bool


@contextlib.contextmanager
def _open(path: Path, by_index: bool = False) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    # The timestamps that FFmpeg would generate are out of order for an AVI with B-frames.
    options = {"fflags": "-genpts+sortdts" if by_index else "-genpts", "protocol_whitelist": "file,crypto,data"}
    source: Path | io.BytesIO = path.absolute()
    if path.suffix.lower() == ".m3u8":
        # Without this last line, FFmpeg would join the recording near its end, and wait for more.
        source = io.BytesIO(path.read_bytes() + b"\n#EXT-X-ENDLIST\n")
        source.name = str(path.absolute())
    with av.open(source, "r", container_options=options) as container:
        stream = container.streams.best("video")
        # FFmpeg would render a text file as an animation.
        if not isinstance(stream, av.VideoStream) or container.format.name == "tty":
            raise UnreadableError(path, "it holds no video")
        if stream.codec_context is None:
            raise UnreadableError(path, "the video is damaged, or its codec is unknown")
        check_pixels(stream.codec_context.height, stream.codec_context.width, path)
        yield container, stream


def _packets(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
    """The stream's packets, for as long as reading on after an error finds more."""
    advanced = True
    while advanced:
        advanced = False
        try:
            for packet in container.demux(stream):
                if packet.size:
                    advanced = True
                    yield packet
            return
        except av.FFmpegError as error:
            # This one stands for a long run of padding.
            advanced |= isinstance(error, BlockingIOError)


@contextlib.contextmanager
def _ffmpeg_warnings() -> Iterator[list[tuple[int, str, str]]]:
    with _FFMPEG_LOG, av.logging.Capture() as log:
        level, skipping = av.logging.get_level(), av.logging.get_skip_repeated()
        av.logging.set_level(av.logging.WARNING)
        av.logging.set_skip_repeated(False)
        try:
            yield log
        except av.FFmpegError:
            if any("moov atom" in message for _, _, message in log):
                raise ValueError("the MP4's index is missing, as when a recording or a copy is cut off") from None
            raise
        finally:
            av.logging.set_level(level)
            av.logging.set_skip_repeated(skipping)


def _is_cut(path: Path) -> bool:
    """An AVI begins with its length, unless it was written to a pipe. A transport stream has blocks of 188 bytes."""
    with path.open("rb") as file:
        head, size = file.read(189), file.seek(-1, io.SEEK_END) + 1
        if head[::188] == b"GG":
            return size % 188 > 0 and file.read(1) != b"\0"
    return head[:4] == b"RIFF" and size < int.from_bytes(head[4:8], "little") < 0xFFFFFFFF


def _survey(path: Path, by_index: bool = False) -> tuple[_Survey, float | None, bool]:
    """Also the mean frame rate, and whether the file is a playlist."""
    with _ffmpeg_warnings() as log, _open(path, by_index) as (container, stream):
        start, packets, shown, keys, corrupt = None, 0, 0, 0, set[int]()
        due, late = math.inf, -math.inf
        for packet in _packets(container, stream):
            if packet.dts is not None and packet.duration:
                late = packets if 0 < (packet.dts - due) * float(packet.time_base) < _LONGEST_LOSS else late
                due = packet.dts + 1.5 * packet.duration
            if packet.is_keyframe:
                start, shown = (packets, 0) if start is None else (start, shown)
                keys += 1
                if corrupt and late < packets - _JOIN_PACKETS:
                    corrupt -= set(range(packets - _JOIN_PACKETS, packets))
            if packet.is_corrupt:
                corrupt.add(packets)
            packets, shown = packets + 1, shown + (not packet.is_discard)
        kind, rate = container.format.name, float(stream.average_rate or stream.guessed_rate or 0)
        unfound = packets < sum(entry.size > 0 for entry in stream.index_entries)
    if unfound and kind == "avi" and not by_index:
        return _survey(path, by_index=True)
    # Matroska and playlists tell of a loss only in the log.
    said = " ".join(text for level, name, text in log if name == kind and (kind == "hls" or level <= av.logging.ERROR))
    skips = bool(said) if "matroska" in kind else "Failed to open segment" in said
    breaks_off = unfound or "ended prematurely" in said or _is_cut(path)
    return _Survey(start or 0, shown, keys, corrupt, by_index, skips, breaks_off), rate or None, kind in _PLAYLISTS


class _Clock:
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


class _Screen:
    """Frames as a player shows them: stretched, turned, and all at the size of the first."""

    def __init__(self, first: av.VideoFrame, stream: av.VideoStream, path: Path, channel: int | None) -> None:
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


def _decode(decoder: av.VideoCodecContext, packet: av.Packet | None) -> list[av.VideoFrame] | None:
    try:
        return decoder.decode(packet)
    except av.FFmpegError:
        return None


def _decoded(path: Path, survey: _Survey, quick: bool) -> Iterator[tuple[av.VideoStream, av.VideoFrame | None, bool]]:
    """Each frame that FFmpeg decodes and whether a bad packet came with it. None stands for bad ones at the end."""
    with _open(path, survey.by_index) as (container, stream), contextlib.ExitStack() as stack:
        decoder, lenient, marks = stream.codec_context, None, list[float]()
        # Threads over frames lose the news of damage, and threads over slices keep H.264 from concealing it.
        decoder.thread_type = "AUTO" if quick else "NONE" if decoder.name == "h264" else "SLICE"
        # Codecs such as Motion JPEG mark no frame as damaged. They can only reject it, so a second decoder stands by.
        if strict := decoder.codec.intra_only and not quick:
            decoder.options = {"err_detect": "explode"}
        for number, packet in enumerate(itertools.chain(_packets(container, stream), [None])):
            frames = _decode(decoder, packet) if number >= survey.start else []
            if packet and (number in survey.corrupt or frames is None):
                marks.append(-math.inf if packet.pts is None else packet.pts)
            if packet and frames is None and strict:
                lenient = lenient or stack.enter_context(_open(path))[1].codec_context
                frames = _decode(lenient, packet)
            for frame in frames or ():
                # The decoder holds frames back, so a mark waits for the frame of its time.
                waiting = [mark for mark in marks if frame.pts is not None and mark > frame.pts]
                yield stream, frame, len(waiting) < len(marks)
                marks = waiting
        if marks:
            yield stream, None, True


def _read(path: Path, survey: _Survey, rate: float | None, channel: int | None, quick: bool) -> Iterator[Stored]:
    clock, screen, unplaced = _Clock(rate), None, survey.skips
    for stream, frame, spoilt in _decoded(path, survey, quick):
        if frame is None:
            yield Stored(None, fault=_SPOILT)
            continue
        screen = screen or _Screen(frame, stream, path, channel)
        seconds = clock.time(frame, float(stream.time_base))
        fault = _SPOILT if spoilt or frame.is_corrupt or frame.decode_error_flags else None
        if survey.skips and clock.jumped:
            fault, unplaced = _LOST, False
        yield Stored(functools.partial(screen.show, frame), seconds, fault)
    if survey.breaks_off or unplaced:
        yield Stored(None, fault=BREAKS_OFF)


def _key_frames(path: Path, survey: _Survey, channel: int | None, count: int) -> Iterator[Picture]:
    """Up to `count` evenly spaced key frames; no other is decoded."""
    with _open(path, survey.by_index) as (container, stream):
        decoder, screen = stream.codec_context, None
        for number, packet in enumerate(packet for packet in _packets(container, stream) if packet.is_keyframe):
            if number % math.ceil(survey.keys / count) == 0:
                for frame in [*(_decode(decoder, packet) or ()), *(_decode(decoder, None) or ())]:
                    screen = screen or _Screen(frame, stream, path, channel)
                    yield screen.show(frame)
                decoder.flush_buffers()


def _digest(path: Path) -> str:
    total = hashlib.sha256()
    with _open(path) as (container, stream):
        for packet in _packets(container, stream):
            total.update(str(packet.pts).encode() + bytes(packet))
    return total.hexdigest()


def open_video(path: Path, choice: Choice) -> Part:
    survey, rate, is_playlist = _survey(path)
    read = functools.partial(_read, path, survey, rate, choice.channel)
    is_whole = not (survey.corrupt or survey.skips or survey.breaks_off or survey.by_index)
    return Part(
        path,
        survey.frames,
        functools.partial(read, False),
        rate,
        skim=functools.partial(read, True) if is_whole else None,
        sample=functools.partial(_key_frames, path, survey, choice.channel) if survey.keys >= _FEW_KEYS else None,
        digest=functools.partial(_digest, path) if is_playlist else None,
    )


class VideoWriter:
    """An H.264 file, written frame by frame."""

    def __init__(self, path: Path, size: tuple[int, int], rate: float) -> None:
        self._container = av.open(str(path.absolute()), "w")
        self._stream = self._container.add_stream(
            "libx264", Fraction(rate).limit_denominator(1001), {"preset": "veryfast", "crf": "20"}
        )
        # Players want 4:2:0, which needs even sides.
        self._margins = [(0, size[0] % 2), (0, size[1] % 2), (0, 0)]
        codec = self._stream.codec_context
        codec.height, codec.width = (n + n % 2 for n in size)

    def write(self, image: UInt8[np.ndarray, "height width 3"]) -> None:
        frame = av.VideoFrame.from_ndarray(np.pad(image, self._margins, "edge"), "rgb24")
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode())
