"""Time and peak memory of `jbgs segment` on a generated video. Further options go to that command."""

import argparse
import tempfile
from pathlib import Path

from jbgs.bench.command_rows import run_python
from jbgs.bench.footage import write_loop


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
        write_loop(video, arguments.frames, (arguments.height, arguments.width))
        command = "-m", "jbgs", "segment", video, "--out", out, *options
        seconds, peak = run_python(*command, cache=Path(name, "cache"), stop=arguments.stop)
        print(f"{sum(1 for _ in out.rglob('bin*.png'))} masks in {seconds:.0f} s, with a peak of {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
