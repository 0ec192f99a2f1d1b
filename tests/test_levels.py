"""Whatever the type and the units of a clip, the methods see the same picture."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from media import COLOUR, GREY, as_seen, seeded, write_video
from support import scene

import jbgs
from jbgs.io import video
from jbgs.io.levels import find_levels

LIGHT = scene()[0].mean(axis=3) / 255
THERMAL = (7800 + 400 * LIGHT).round().astype(np.uint16)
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


@pytest.mark.parametrize("frames", [COLOUR, GREY], ids=["colour", "grey"])
def test_12_bits_in_16_bit_png(frames, tmp_path):
    for i, frame in enumerate(DEPTHS["12 in 16"](frames)):
        (tmp_path / f"{i}.png").write_bytes(imagecodecs.png_encode(frame))
    np.testing.assert_array_equal(as_seen(tmp_path), as_seen(frames))


@pytest.mark.parametrize("convert", DEPTHS.values(), ids=DEPTHS)
def test_dim_8_bit_footage_in_a_wider_type_is_read_as_its_original(convert):
    np.testing.assert_array_equal(as_seen(convert(GREY // 4)), as_seen(GREY // 4))


def assert_keeps_contrast(seen, where=...):
    """The picture is a straight line of the light, with the scene over at least half of the grey levels."""
    light, seen = LIGHT[where].ravel(), seen[..., 0][where].ravel()
    slope, intercept = np.polyfit(light, seen, 1)
    assert slope * np.ptp(np.quantile(light, [0.001, 0.999])) > 120
    assert np.quantile(np.abs(seen - slope * light - intercept), 0.995) < 4


@st.composite
def in_any_units(draw):
    dtype = np.dtype(draw(st.sampled_from(["u2", ">u2", "i2", "u4", "i4", "i8", "f4", ">f4", "f8"])))
    if dtype.kind == "f":
        span = 10 ** draw(st.floats(-12, 12))
        return (span * (LIGHT + draw(st.floats(-1000, 1000) | st.floats(-2, 2)))).astype(dtype)
    least, most = max(np.iinfo(dtype).min, -(2**40)), min(np.iinfo(dtype).max, 2**40)
    span = int(10 ** draw(st.floats(2.5, np.log10(most))))
    return (span * LIGHT + draw(st.integers(least, most - span))).round().astype(dtype)


@seeded(20)
@given(in_any_units())
def test_a_clip_keeps_its_contrast_in_any_type_and_units(frames):
    assert_keeps_contrast(as_seen(frames))


FAULTS = {
    "one pixel once": np.s_[7, 5, 5],
    "one pixel always": np.s_[:, 5, 5],
    "a column": np.s_[:, :, 9],
    "most of the picture": np.s_[:, :, :40],
    "the first frame": np.s_[0],
    "a third of the frames": np.s_[10:23],
}


@seeded(30)
@given(in_any_units(), st.sampled_from(list(FAULTS)), st.sampled_from(["least", "most", "zero", "nan", "inf"]))
def test_faulty_pixels_and_blank_frames_cost_no_contrast(frames, fault, value):
    limits = np.finfo(frames.dtype) if frames.dtype.kind == "f" else np.iinfo(frames.dtype)
    special = {"nan": np.nan, "inf": np.inf} if frames.dtype.kind == "f" else {}
    good = np.ones(frames.shape, bool)
    frames[FAULTS[fault]] = {"least": limits.min, "most": limits.max, **special}.get(value, 0)
    good[FAULTS[fault]] = False
    assert_keeps_contrast(as_seen(frames), good)


def test_scattered_hot_pixels_two_no_data_values_and_a_noisy_shutter_frame_together():
    rng, frames = np.random.default_rng(0), THERMAL.astype(np.float32)
    hot = rng.random(frames.shape[1:]) < 0.01
    frames[:, hot] = rng.uniform(9000, 65535, hot.sum())
    frames[:, :4], frames[:, -4:], frames[3] = -9999, 0, rng.normal(100, 3, frames.shape[1:])
    assert_keeps_contrast(as_seen(frames), frames == THERMAL)


@pytest.mark.parametrize("scene_range", [0, 2, 30])
@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize("difference", [-15, 15, 400])
def test_a_small_brief_object_stands_out_even_where_the_scene_is_most_like_it(scene_range, noise, difference):
    ground = 20 + scene_range * np.linspace(0, 1, 64) + np.random.default_rng(0).normal(0, noise, (40, 48, 64))
    frames, spot = ground.copy(), np.s_[20:22, 9:11, -2:] if difference > 0 else np.s_[20:22, 9:11, :2]
    frames[spot] += difference
    seen = as_seen(frames)[..., 0].astype(int)
    assert np.abs(seen[spot] - seen[0][spot[1:]]).min() > 25
    assert seen.std(axis=0).mean() < 7


def test_a_clip_without_any_value_is_refused_and_a_constant_one_is_not():
    with pytest.raises(jbgs.InputError, match="only NaN"):
        as_seen(np.full((3, 9, 9), np.nan))
    assert np.ptp(as_seen(np.full((3, 9, 9), 7.5))) == 0


def test_the_scale_of_a_long_video_covers_all_of_it_from_few_frames(tmp_path, monkeypatch):
    warming = np.stack([THERMAL[i % 40, :16, :16] + i for i in range(600)])
    path = write_video(tmp_path / "a.mkv", warming, "ffv1", "gray16le", g="10")
    decoded, decode = [], video.decode
    monkeypatch.setattr(video, "decode", lambda decoder, packet: decoded.append(packet) or decode(decoder, packet))
    black, white = find_levels(jbgs.open_clip(path))
    assert black < warming.min() and warming.max() < white < black + 2 * np.ptp(warming)
    assert sum(packet is not None for packet in decoded) < 40
