"""Small files of every kind, and what jbgs makes of them."""

import av
import numpy as np
from hypothesis import HealthCheck, settings
from support import scene

import jbgs
from jbgs.io.levels import find_levels, to_rgb8

COLOUR = scene()[0][:6]
GREY = COLOUR[..., 0]


def seeded(examples):
    """Settings for a property test that tries the same examples in every run."""
    return settings(
        max_examples=examples, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )


def stored(source, **options):
    """The values that a clip holds; grey frames have no axis of colours."""
    frames = np.stack(list(jbgs.open_clip(source, **options)))
    return frames[..., 0] if frames.shape[-1] == 1 else frames


def as_seen(source, **options):
    """What the methods get; equal frames give equal masks."""
    clip = jbgs.open_clip(source, **options)
    levels = find_levels(clip)
    return np.stack([to_rgb8(frame, levels) for frame in clip])


def write_video(
    path, frames, codec="libx264", layout="yuv420p", options=None, times=None, prepare=lambda stream: None, **coding
):
    with av.open(str(path), "w", options=options or {}) as container:
        stream = container.add_stream(codec, 25, {"threads": "1", **coding})
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *frames.shape[1:3], layout
        prepare(stream)
        for i, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(image, "rgb24" if image.ndim == 3 else layout)
            frame.pts = times[i] if times else i
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
