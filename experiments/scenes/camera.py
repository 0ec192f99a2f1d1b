"""From light to stored frames: lens, sensor and compression."""

import dataclasses
from fractions import Fraction

import av
import cv2
import numpy as np
from jaxtyping import UInt8

from scenes.canvas import HEIGHT, WIDTH, Image, Rng, X, Y, blur, chance, displace, log_uniform, spread, white_noise

Frames = UInt8[np.ndarray, "frame height width 3"]


@dataclasses.dataclass
class Camera:
    rng: Rng
    trouble: float
    """Scales the chances of grey, dark and hazy footage."""

    def __post_init__(self) -> None:
        rng = self.rng
        self.is_grey, self.is_dark = chance(rng, 0.3 * self.trouble), chance(rng, 0.1 * self.trouble)
        gain = log_uniform(rng, 0.2, 0.55) if self.is_dark else log_uniform(rng, 0.8, 1.5)
        haze = rng.uniform(0.2, 0.65) if chance(rng, 0.2 * self.trouble) else 0
        self.gain, self.black = gain * (1 - haze), gain * haze * rng.uniform(0.2, 0.7) + rng.normal(0, 0.015)
        self.black -= rng.uniform(0, 0.07) * chance(rng, 0.2) * gain
        self.is_crisp = chance(rng, 0.14)
        self.softness = 0 if self.is_crisp else log_uniform(rng, 0.35, 1.6)
        self.sharpening = rng.uniform(0.3, 1.5) if chance(rng, 0.3) and not self.is_crisp else 0
        self.noise, self.grain = log_uniform(rng, 0.3, 9) / 255 * (1 - haze), rng.uniform(0, 0.9)
        self.colour_noise = 0 if self.is_grey else log_uniform(rng, 0.15, 1)
        self.shake = log_uniform(rng, 0.1, 1.3) if chance(rng, 0.3) else 0
        self.refocus = rng.uniform(0.3, 1.3) if chance(rng, 0.5 if self.shake else 0.05) else 0
        self.flicker = log_uniform(rng, 0.002, 0.05)

    def shaken(self, image: Image, strength: float) -> Image:
        """What registration leaves of a camera's motion: a small shift, turn and zoom, and blur."""
        if self.shake:
            down, across, turn, zoom = (strength * self.shake * self.rng.normal(size=4)).tolist()
            y, x = (Y - HEIGHT / 2) / WIDTH, X / WIDTH - 0.5
            image = displace(image, down + zoom * y + turn * x, across + zoom * x - turn * y)
            if chance(self.rng, 0.25):
                smear = np.zeros((9, 9), np.float32)
                x, y = np.rint(self.rng.normal(0, 1.3 * strength, 2)).astype(int).tolist()
                cv2.line(smear, (4 - x, 4 - y), (4 + x, 4 + y), [1])
                image = cv2.filter2D(image, -1, smear / smear.sum())
        return blur(image, self.refocus * abs(self.rng.normal()))

    def change(self, light: Image) -> Image:
        """What this light adds to a stored picture."""
        matrix = np.full((3, 3), 1 / 3) if self.is_grey else np.eye(3)
        image = blur(cv2.transform(light, self.gain * matrix), self.softness)
        return image + self.sharpening * (image - blur(image, 1.2)) if self.sharpening else image

    def expose(self, image: Image) -> UInt8[np.ndarray, "height width 3"]:
        rng = self.rng
        gains = np.exp(self.flicker * (rng.normal() + 0.3 * rng.normal(size=3) * (not self.is_grey)))
        black = self.black + 0.2 * self.flicker * rng.normal()
        image = cv2.transform(self.change(image), np.c_[np.diag(gains), np.full(3, black)])
        noise = spread(blur(white_noise(rng), self.grain) * (self.noise * (1 + 1.5 * self.grain)))
        if self.colour_noise:
            speckle = cv2.merge([white_noise(rng) for _ in range(3)])
            noise += blur(speckle, 1.5 * self.grain) * (self.noise * self.colour_noise * (1 + 2 * self.grain))
        if self.shake and chance(rng, 0.2):
            # The dark line at a sensor's edge does not move with the scene.
            image[:, slice(0, 2) if chance(rng, 0.5) else slice(-1, None)] *= rng.random()
        return cv2.convertScaleAbs(cv2.max(image + noise, np.zeros_like(image)), alpha=255)

    def compress(self, frames: Frames) -> Frames:
        kind = self.rng.random() + 0.5 * self.is_crisp
        if kind < 0.3:
            return _video(frames, self.rng)
        if kind < 0.75:
            options = [cv2.IMWRITE_JPEG_QUALITY, int(100 - log_uniform(self.rng, 5, 80))]
            return np.stack([cv2.imdecode(cv2.imencode(".jpg", x, options)[1], cv2.IMREAD_COLOR) for x in frames])
        return frames


def _video(frames: Frames, rng: Rng) -> Frames:
    """Through H.264, which freezes noise, smears colour and leaves traces of objects."""
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    encoder.height, encoder.width, encoder.pix_fmt, encoder.time_base = HEIGHT, WIDTH, "yuv420p", Fraction(1, 25)
    encoder.options = {"preset": "superfast", "qp": str(rng.integers(18, 38)), "g": str(rng.integers(5, 20)), "bf": "0"}
    encoder.thread_count = decoder.thread_count = 1
    planar = (av.VideoFrame.from_ndarray(cv2.cvtColor(x, cv2.COLOR_RGB2YUV_I420), "yuv420p") for x in frames)
    packets = [packet for frame in [*planar, None] for packet in encoder.encode(frame)]
    decoded = (frame for packet in [*packets, None] for frame in decoder.decode(packet))
    return np.stack([cv2.cvtColor(frame.to_ndarray(), cv2.COLOR_YUV2RGB_I420) for frame in decoded])
