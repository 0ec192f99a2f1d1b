"""A video file's packets, and what they tell without being decoded."""

import contextlib
import hashlib
import io
import math
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av
import av.logging
import numpy as np
from av.container import InputContainer
from jaxtyping import Int

from jbgs.io.parts import UnreadableError
from jbgs.io.pictures import check_pixels

_PLAYLISTS = {"hls", "dash", "concat"}
_JOIN_PACKETS = 3
"""Where two transport streams were joined, FFmpeg marks a packet as corrupt, this near before a key frame."""
_LONGEST_LOSS = 10
"""A shorter gap, in seconds, shows that such a mark is a loss after all."""
_FFMPEG_LOG = threading.Lock()


class Stamps(NamedTuple):
    """The time stamps of a file in which each packet is one frame."""

    frames: Int[np.ndarray, " frame"]
    """In the order in which the frames are shown."""
    keys: Int[np.ndarray, " key"]
    key_packets: Int[np.ndarray, " key"]


class Packets(NamedTuple):
    """What is known of a file's packets, which are numbered from 0."""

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
    rate: float | None
    """Frames a second, on average."""
    is_playlist: bool
    stamps: Stamps | None


@contextlib.contextmanager
def open_stream(path: Path, by_index: bool = False) -> Iterator[tuple[InputContainer, av.VideoStream]]:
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


def demux(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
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


def _stamps(stamps: list[int | None], keys: dict[int, int | None]) -> Stamps | None:
    """None unless the stamps tell the frames apart, and none comes before the first key frame."""
    if not stamps or 0 not in keys or None in stamps or None in keys.values():
        return None
    found = Stamps(np.unique(np.array(stamps)), np.array(list(keys.values())), np.array(list(keys)))
    in_order = found.keys[0] <= found.frames[0] and (np.diff(found.keys) > 0).all()
    return found if in_order and len(found.frames) == len(stamps) else None


def survey_packets(path: Path, by_index: bool = False) -> Packets:
    with _ffmpeg_warnings() as log, open_stream(path, by_index) as (container, stream):
        count, stamps, keys, corrupt = 0, list[int | None](), dict[int, int | None](), set[int]()
        due, late = math.inf, -math.inf
        for packet in demux(container, stream):
            if packet.dts is not None and packet.duration:
                late = count if 0 < (packet.dts - due) * float(packet.time_base) < _LONGEST_LOSS else late
                due = packet.dts + 1.5 * packet.duration
            if packet.is_keyframe:
                stamps, keys[count] = stamps if keys else [], packet.pts
                if corrupt and late < count - _JOIN_PACKETS:
                    corrupt -= set(range(count - _JOIN_PACKETS, count))
            if packet.is_corrupt:
                corrupt.add(count)
            if not packet.is_discard:
                stamps.append(packet.pts)
            count += 1
        kind, rate = container.format.name, float(stream.average_rate or stream.guessed_rate or 0)
        unfound = count < sum(entry.size > 0 for entry in stream.index_entries)
        # Elsewhere a packet may be half of an interlaced frame, or one that is never shown.
        one_each = stream.codec_context.name in ("h264", "hevc") and ("mp4" in kind or "matroska" in kind)
    if unfound and kind == "avi" and not by_index:
        return survey_packets(path, by_index=True)
    # Matroska and playlists tell of a loss only in the log.
    said = " ".join(text for level, name, text in log if name == kind and (kind == "hls" or level <= av.logging.ERROR))
    return Packets(
        start=next(iter(keys), 0),
        frames=len(stamps),
        keys=len(keys),
        corrupt=corrupt,
        by_index=by_index,
        skips=bool(said) if "matroska" in kind else "Failed to open segment" in said,
        breaks_off=unfound or "ended prematurely" in said or _is_cut(path),
        rate=rate or None,
        is_playlist=kind in _PLAYLISTS,
        stamps=_stamps(stamps, keys) if one_each else None,
    )


def decode(decoder: av.VideoCodecContext, packet: av.Packet | None) -> list[av.VideoFrame] | None:
    try:
        return decoder.decode(packet)
    except av.FFmpegError:
        return None


def packets_digest(path: Path) -> str:
    total = hashlib.sha256()
    with open_stream(path) as (container, stream):
        for packet in demux(container, stream):
            total.update(str(packet.pts).encode() + bytes(packet))
    return total.hexdigest()
