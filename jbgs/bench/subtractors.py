"""The background subtractors that jbgs is compared with, at their default settings.

As a script, this is a peer's counterpart of `jbgs segment`: frames in, PNG masks out.
"""

import argparse
import contextlib
import importlib.util
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Bool, UInt8

MODULES = {"SuBSENSE": "pybgs", "PAWCS": "pybgs", "GSOC": "cv2", "MOG2": "cv2"}


def installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def masks(
    name: str, frames: Iterable[UInt8[np.ndarray, "height width 3"]]
) -> Iterator[Bool[np.ndarray, "height width"]]:
    """A peer's masks of RGB frames."""
    if MODULES[name] == "pybgs":
        import pybgs

        # It reads and writes its settings under the working folder.
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            Path("config").mkdir()
            subtractor = getattr(pybgs, name)()
    else:
        import cv2

        subtractor = (
            cv2.bgsegm.createBackgroundSubtractorGSOC() if name == "GSOC" else cv2.createBackgroundSubtractorMOG2()
        )
    # MOG2 marks shadows with 127.
    return (subtractor.apply(np.ascontiguousarray(frame[..., ::-1])) == 255 for frame in frames)


def main() -> None:
    import imageio.v3 as iio

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=MODULES)
    parser.add_argument("frames", type=Path, help="a folder of JPEG frames")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    frames = map(iio.imread, sorted(arguments.frames.glob("*.jpg")))
    for number, mask in enumerate(masks(arguments.peer, frames), 1):
        iio.imwrite(arguments.out / f"bin{number:06d}.png", mask * np.uint8(255), compress_level=1)


if __name__ == "__main__":
    main()
