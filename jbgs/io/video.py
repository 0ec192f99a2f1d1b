"""Video files. These use PyAV itself: imageio's plugin hides rotation, timestamps and damage."""

import contextlib
import functools
import itertools
import math
from collections.abc import Iterator
from pathlib import Path

import av

from jbgs.io.packets import Packets, Stamps, decode, demux, open_stream, packets_digest, survey_packets
from jbgs.io.parts import BREAKS_OFF, Choice, Part, Stored, UnreadableError
from jbgs.io.pictures import Picture
from jbgs.io.playback import Clock, Screen
from jbgs.io.seeking import Seeker

_SPOILT, _LOST = "pictures are damaged or missing", "frames are missing"
_FEW_KEYS = 8
"""Fewer key frames than this do not stand for a file."""


def _decoded(path: Path, survey: Packets, quick: bool) -> Iterator[tuple[av.VideoStream, av.VideoFrame | None, bool]]:
    """Each frame that FFmpeg decodes and whether a bad packet came with it. None stands for bad ones at the end."""
    with open_stream(path, survey.by_index) as (container, stream), contextlib.ExitStack() as stack:
        decoder, lenient, marks = stream.codec_context, None, list[float]()
        # Threads over frames lose the news of damage, and threads over slices keep H.264 from concealing it.
        decoder.thread_type = "AUTO" if quick else "NONE" if decoder.name == "h264" else "SLICE"
        # Codecs such as Motion JPEG mark no frame as damaged. They can only reject it, so a second decoder stands by.
        if strict := decoder.codec.intra_only and not quick:
            decoder.options = {"err_detect": "explode"}
        for number, packet in enumerate(itertools.chain(demux(container, stream), [None])):
            frames = decode(decoder, packet) if number >= survey.start else []
            if packet and (number in survey.corrupt or frames is None):
                marks.append(-math.inf if packet.pts is None else packet.pts)
            if packet and frames is None and strict:
                lenient = lenient or stack.enter_context(open_stream(path))[1].codec_context
                frames = decode(lenient, packet)
            for frame in frames or ():
                # The decoder holds frames back, so a mark waits for the frame of its time.
                waiting = [mark for mark in marks if frame.pts is not None and mark > frame.pts]
                yield stream, frame, len(waiting) < len(marks)
                marks = waiting
        if marks:
            yield stream, None, True


def _read(path: Path, survey: Packets, channel: int | None, quick: bool) -> Iterator[Stored]:
    clock, screen, unplaced = Clock(survey.rate), None, survey.skips
    for stream, frame, spoilt in _decoded(path, survey, quick):
        if frame is None:
            yield Stored(None, fault=_SPOILT)
            continue
        screen = screen or Screen(frame, stream, path, channel)
        seconds = clock.time(frame, float(stream.time_base))
        fault = _SPOILT if spoilt or frame.is_corrupt or frame.decode_error_flags else None
        if survey.skips and clock.jumped:
            fault, unplaced = _LOST, False
        yield Stored(functools.partial(screen.show, frame), seconds, fault)
    if survey.breaks_off or unplaced:
        yield Stored(None, fault=BREAKS_OFF)


def _seek(path: Path, stamps: Stamps, channel: int | None) -> Iterator[Stored]:
    """Frames that cost nothing to pass. They have no times."""
    with contextlib.ExitStack() as stack:
        seekers: list[Seeker] = []

        def decoded(number: int) -> av.VideoFrame:
            frame = seekers[-1].frame(number) if seekers else None
            # With periodic intra refresh, the picture is whole only some time after what is marked as a key frame.
            if frame is None and (not seekers or seekers[-1].jumps):
                seekers.append(Seeker(*stack.enter_context(open_stream(path)), stamps, jumps=not seekers))
                return decoded(number)
            if frame is None:
                raise UnreadableError(path, _SPOILT)
            return frame

        @functools.cache
        def screen() -> Screen:
            return Screen(decoded(0), seekers[-1].stream, path, channel)

        for number in range(len(stamps.frames)):
            yield Stored(functools.partial(lambda number: screen().show(decoded(number)), number))


def _key_frames(path: Path, survey: Packets, channel: int | None, count: int) -> Iterator[Picture]:
    """Up to `count` evenly spaced key frames; no other is decoded."""
    with open_stream(path, survey.by_index) as (container, stream):
        decoder, screen = stream.codec_context, None
        for number, packet in enumerate(packet for packet in demux(container, stream) if packet.is_keyframe):
            if number % math.ceil(survey.keys / count) == 0:
                for frame in [*(decode(decoder, packet) or ()), *(decode(decoder, None) or ())]:
                    screen = screen or Screen(frame, stream, path, channel)
                    yield screen.show(frame)
                decoder.flush_buffers()


def open_video(path: Path, choice: Choice) -> Part:
    survey = survey_packets(path)
    read = functools.partial(_read, path, survey, choice.channel)
    is_whole = not (survey.corrupt or survey.skips or survey.breaks_off or survey.by_index)
    seek = survey.stamps and functools.partial(_seek, path, survey.stamps, choice.channel)
    return Part(
        path,
        survey.frames,
        functools.partial(read, False),
        survey.rate,
        skim=(seek or functools.partial(read, True)) if is_whole else None,
        sample=functools.partial(_key_frames, path, survey, choice.channel) if survey.keys >= _FEW_KEYS else None,
        digest=functools.partial(packets_digest, path) if survey.is_playlist else None,
    )
