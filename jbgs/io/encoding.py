"""Writing video."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from jaxtyping import UInt8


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
