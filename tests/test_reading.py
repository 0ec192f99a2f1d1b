"""Files as people really save them."""

import av
import imagecodecs
import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
from PIL import Image
from support import scene, write_images

import jbgs
from jbgs.io.images import read_grey
from jbgs.io.levels import find_levels, to_rgb8
from jbgs.io.photons import Detector, estimate_detector

COLOUR = scene()[0][:6]
GREY = COLOUR[..., 0]


def as_seen(source):
    """What the methods get; equal frames give equal masks."""
    clip = jbgs.open_clip(source)
    levels = find_levels(clip)
    return np.stack([to_rgb8(frame, levels) for frame in clip])


def write_video(path, frames, codec="libx264", layout="yuv420p", options=None, times=None, prepare=lambda stream: None):
    with av.open(str(path), "w", options=options or {}) as container:
        stream = container.add_stream(codec, 25)
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *frames.shape[1:3], layout
        prepare(stream)
        for i, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(image, "rgb24" if image.ndim == 3 else layout)
            frame.pts = times[i] if times else i
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


DEPTHS = {
    "16-bit": lambda x: x.astype(np.uint16) * 257,
    "16-bit shifted": lambda x: x.astype(np.uint16) << 8,
    "12 in 16": lambda x: np.round(x * (4095 / 255)).astype(np.uint16),
    "12 in 16 shifted": lambda x: x.astype(np.uint16) << 4,
    "big-endian": lambda x: (x.astype(np.uint16) * 257).astype(">u2"),
    "int64": lambda x: x.astype(np.int64),
    "unit floats": lambda x: x / 255,
    "float16": lambda x: (x / 255).astype(np.float16),
    "floats to 255": lambda x: x.astype(np.float32),
}


@pytest.mark.parametrize("convert", DEPTHS.values(), ids=DEPTHS)
@pytest.mark.parametrize("frames", [COLOUR, GREY], ids=["colour", "grey"])
def test_every_depth_gives_the_same_frames(frames, convert, tmp_path):
    np.save(tmp_path / "clip.npy", convert(frames))
    tifffile.imwrite(
        tmp_path / "clip.TIF", convert(frames), compression="lzw", photometric="rgb" if frames.ndim == 4 else None
    )
    for source in (tmp_path / "clip.npy", tmp_path / "clip.TIF", iter(convert(frames))):
        np.testing.assert_array_equal(as_seen(source), as_seen(frames))


def test_a_dark_16_bit_clip_stays_dark_and_a_narrow_thermal_band_is_stretched():
    np.testing.assert_array_equal(as_seen((GREY // 8).astype(np.uint16) * 257), as_seen(GREY // 8))
    assert np.ptp(as_seen(7000 + 3 * GREY.astype(np.uint16))) == 255


@pytest.mark.parametrize(
    ("mode", "suffix"), [("L", "png"), ("LA", "png"), ("RGBA", "png"), ("P", "png"), ("P", "tif"), ("P", "bmp")]
)
def test_every_kind_of_image_gives_the_same_frames(mode, suffix, tmp_path):
    for i, frame in enumerate(GREY):
        image = Image.fromarray(255 - frame if mode == "P" else frame).convert(mode)
        if mode == "P":
            image.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
        image.save(tmp_path / f"{i}.{suffix}")
    np.testing.assert_array_equal(as_seen(tmp_path), np.stack([GREY] * 3, axis=-1))
    np.testing.assert_array_equal(read_grey(tmp_path / f"0.{suffix}"), GREY[0])


@pytest.mark.parametrize("frames", [COLOUR, GREY], ids=["colour", "grey"])
def test_12_bits_in_16_bit_png(frames, tmp_path):
    for i, frame in enumerate(DEPTHS["12 in 16"](frames)):
        (tmp_path / f"{i}.png").write_bytes(imagecodecs.png_encode(frame))
    np.testing.assert_array_equal(as_seen(tmp_path), as_seen(frames))


def test_a_folder_is_in_natural_order_without_strays(tmp_path):
    names = ["Café 1.PNG", "café 2.png", "CAFÉ 9.bmp", "café 10.Png", "café 011.tiff", "café 100.png"]
    for name, frame in zip(names, COLOUR, strict=True):
        Image.fromarray(frame).save(tmp_path / name)
    for stray in ("Thumbs.db", "._café 2.png", ".DS_Store", "notes.txt"):
        (tmp_path / stray).write_bytes(b"junk")
    np.testing.assert_array_equal(as_seen(tmp_path), COLOUR)


@pytest.mark.parametrize("frame", [COLOUR[0], GREY[0]], ids=["colour", "grey"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_photographs_are_upright(frame, orientation, tmp_path):
    from PIL import ImageOps

    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(frame).save(tmp_path / "1.jpg", exif=exif)
    with Image.open(tmp_path / "1.jpg") as image:
        np.testing.assert_array_equal(as_seen(tmp_path)[0], ImageOps.exif_transpose(image).convert("RGB"))


def test_a_generator_may_reuse_its_buffer():
    buffer = np.empty_like(COLOUR[0])
    np.testing.assert_array_equal(as_seen(np.copyto(buffer, frame) or buffer for frame in COLOUR), COLOUR)


def test_a_variable_rate_neither_drops_nor_doubles_frames(tmp_path):
    path = write_video(tmp_path / "a:b %d.mkv", COLOUR, "ffv1", "bgr0", times=[0, 1, 2, 30, 31, 100])
    frames, seconds = zip(*jbgs.open_clip(path).timed(), strict=True)
    np.testing.assert_array_equal(frames, COLOUR)
    np.testing.assert_allclose(seconds, [0, 0.04, 0.08, 1.2, 1.24, 4])


def test_a_title_that_is_not_utf_8_does_no_harm(tmp_path):
    path = write_video(tmp_path / "a.avi", COLOUR, "mpeg4", prepare=lambda stream: stream.metadata.update(title="cafe"))
    clean = list(jbgs.open_clip(path))
    assert b"cafe" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"cafe", "café".encode("latin-1")))
    np.testing.assert_array_equal(list(jbgs.open_clip(path)), clean)


def test_16_bit_video_keeps_its_values(tmp_path):
    frames = GREY.astype(np.uint16) * 3
    np.testing.assert_array_equal(
        list(jbgs.open_clip(write_video(tmp_path / "a.mkv", frames, "ffv1", "gray16le"))), frames[..., None]
    )


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_phone_video_is_as_a_player_shows_it(turns, tmp_path):
    path = write_video(tmp_path / "a.mov", COLOUR, "png", "rgb24", prepare=lambda s: s.set_display_rotation(90 * turns))
    np.testing.assert_array_equal(as_seen(path), np.rot90(COLOUR, turns, axes=(1, 2)))


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", {"movflags": "faststart"}),
        ("a.mp4", "libx264", {}),
        ("a.avi", "mpeg4", {}),
        ("a.mkv", "libx264", {}),
    ],
)
@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
def test_a_video_that_breaks_off_is_refused(name, codec, options, share, tmp_path):
    path = write_video(tmp_path / name, scene()[0], codec, options=options)
    assert len(as_seen(path)) == len(scene()[0])
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(jbgs.InputError, match=name):
        as_seen(path)


@pytest.mark.parametrize("name", ["a.gif", "a.tif", "a.npy"])
def test_a_stack_that_breaks_off_is_refused(name, tmp_path):
    path = tmp_path / name
    np.save(path, COLOUR) if name == "a.npy" else iio.imwrite(path, COLOUR)
    assert len(as_seen(path)) == len(COLOUR)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(jbgs.InputError, match=name):
        as_seen(path)


def test_ambiguous_and_oversized_inputs_are_refused(tmp_path):
    tifffile.imwrite(tmp_path / "two channels.tif", GREY.reshape(3, 2, 48, 64), imagej=True, metadata={"axes": "TCYX"})
    np.save(tmp_path / "pickled.npy", np.full((2, 9, 9), None), allow_pickle=True)
    twice = write_images(write_images(tmp_path / "twice", COLOUR, "{}.jpg"), COLOUR, "{}.png")
    cases = {
        "axes TCYX": tmp_path / "two channels.tif",
        "pickled.npy": tmp_path / "pickled.npy",
        "same frame": twice,
        "has shape": COLOUR.transpose(0, 3, 1, 2),
        "1,000,000 frames is past the limit": np.broadcast_to(np.uint8(0), (1_000_000, 9, 9)),
        "5000×5000 is past the limit": np.broadcast_to(np.uint8(0), (2, 5000, 5000)),
        "no frames": [],
    }
    for cause, source in cases.items():
        with pytest.raises(jbgs.InputError, match=cause):
            as_seen(source)


@pytest.mark.parametrize(
    ("name", "size", "count"),
    [
        ("Video_003.avi", (240, 320), 794),
        ("shop.avi", (144, 192), 157),
        ("demo.avi", (48, 48), 51),
        ("file_with_data_streams.mp4", (320, 480), 309),
        ("iphone_rotated.mov", (568, 320), 66),
        ("no_duration.webm", (720, 1280), 74),
        ("pigs_in_a_polka.gif", (273, 314), 30),
    ],
)
def test_real_clips_have_their_size_and_count(name, size, count, shared):
    clip = jbgs.open_clip(shared / "clips" / name)
    assert (clip.size, sum(1 for _ in clip)) == (size, count)


@pytest.mark.parametrize("light", [0.2, 3, 200])
def test_counts_stay_counts_and_detector_units_are_recovered(light):
    rng = np.random.default_rng(0)
    rates = np.tile(rng.uniform(0.3, 1.7, 3000) * light, (200, 1))
    for t in range(200):
        rates[t, 10 * t : 10 * t + 150] = 3 * light
    counts = rng.poisson(rates).astype(float)
    counts[:, 7] = 65535
    assert estimate_detector(counts) == Detector(1, 0)
    gain, offset = estimate_detector(40 * counts + 500)
    assert abs(gain - 40) < 4 and abs(offset - 500) < 0.1 * 40 * light
    assert abs(estimate_detector(40 * counts + 500, offset=500).gain - 40) < 4
