"""The background subtractors that jbgs is compared with, at their default settings.

As a script, this is a peer's counterpart of `jbgs segment`: frames in, PNG masks out.
"""

import argparse
import contextlib
import importlib.util
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

# A peer is not to be timed for our imports.
if TYPE_CHECKING:
    from jaxtyping import Bool, UInt8

MODULES = {"SuBSENSE": "pybgs", "PAWCS": "pybgs", "GSOC": "cv2", "MOG2": "cv2"}


def installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def _subtractor(name: str) -> Any:
    if MODULES[name] == "pybgs":
        import pybgs

        # It reads and writes its settings under the working folder.
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            Path("config").mkdir()
            return getattr(pybgs, name)()
    import cv2

    return cv2.bgsegm.createBackgroundSubtractorGSOC() if name == "GSOC" else cv2.createBackgroundSubtractorMOG2()


def masks(
    name: str, frames: 'Iterable[UInt8[np.ndarray, "height width 3"]]'
) -> 'Iterator[Bool[np.ndarray, "height width"]]':
    """A peer's masks of RGB frames."""
    subtractor = _subtractor(name)
    # MOG2 marks shadows with 127.
    return (subtractor.apply(np.ascontiguousarray(frame[..., ::-1])) == 255 for frame in frames)


def _read(source: Path) -> Iterator[np.ndarray]:
    import cv2

    if source.is_dir():
        yield from (image for path in sorted(source.iterdir()) if (image := cv2.imread(str(path))) is not None)
        return
    capture = cv2.VideoCapture(str(source))
    while (image := capture.read()[1]) is not None:
        yield image


def main() -> None:
    import cv2

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=MODULES)
    parser.add_argument("source", type=Path, help="a video, or a folder of frames")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    subtractor, number = _subtractor(arguments.peer), 0
    for number, frame in enumerate(_read(arguments.source), 1):
        cv2.imwrite(str(arguments.out / f"bin{number:06d}.png"), subtractor.apply(frame))
    if not number:
        raise SystemExit("OpenCV reads no frames from this input")


if __name__ == "__main__":
    main()
