"""Time and peak memory of `jbgs segment` on a generated video. Further options go to that command."""

import argparse
import tempfile
from pathlib import Path

import av

from jbgs.bench.command_rows import run_python
from jbgs.datasets.synthetic import street
from jbgs.io.encoding import VideoWriter

_LOOP = 20


def generate(path: Path, count: int, size: tuple[int, int]) -> None:
    """H.264 that repeats a short clip, so that only that has to be drawn and encoded."""
    short = path.with_stem("short")
    writer = VideoWriter(short, size, 25)
    for frame, _ in street(_LOOP, size):
        writer.write(frame)
    writer.close()
    with av.open(str(short)) as source, av.open(str(path), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        packets = [(bytes(p), p.pts or 0, p.dts or 0, p.is_keyframe) for p in source.demux() if p.size]
        time_base, period = source.streams.video[0].time_base, source.streams.video[0].duration or 0
        for lap in range(count // _LOOP):
            for data, pts, dts, is_keyframe in packets:
                packet = av.Packet(data)
                packet.stream, packet.time_base, packet.is_keyframe = stream, time_base, is_keyframe
                packet.pts, packet.dts = pts + lap * period, dts + lap * period
                target.mux(packet)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    for name in ("frames", "width", "height"):
        parser.add_argument(name, type=int)
    parser.add_argument(
        "--stop", type=float, metavar="SECONDS", help="end the command here, and report its peak so far"
    )
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        video, out = Path(name, "video.mp4"), Path(name, "out")
        generate(video, arguments.frames, (arguments.height, arguments.width))
        command = "-m", "jbgs", "segment", video, "--out", out, *options
        seconds, peak = run_python(*command, cache=Path(name, "cache"), stop=arguments.stop)
        print(f"{sum(1 for _ in out.rglob('bin*.png'))} masks in {seconds:.0f} s, with a peak of {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
