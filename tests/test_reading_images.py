"""Images and folders, as people really save them."""

import cv2
import imagecodecs
import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
from matplotlib import colormaps
from media import COLOUR, GREY, as_seen, stored, write_video
from PIL import Image, ImageOps
from support import write_images

import jbgs
from jbgs.io.folders import in_order
from jbgs.io.images import mask_as_png, read_grey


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


def test_a_folder_is_in_natural_order_without_strays(tmp_path):
    names = ["Café 1.PNG", "café 2.png", "CAFÉ 9.bmp", "café 10.Png", "café 011.tiff", "café 100.png"]
    for name, frame in zip(names, COLOUR, strict=True):
        Image.fromarray(frame).save(tmp_path / name)
    for stray in ("Thumbs.db", "._café 2.png", ".DS_Store", "notes.txt"):
        (tmp_path / stray).write_bytes(b"junk")
    np.testing.assert_array_equal(as_seen(tmp_path), COLOUR)


@pytest.mark.parametrize(
    ("mode", "suffix"), [("RGB", "jpg"), ("L", "jpg"), ("CMYK", "jpg"), ("P", "png"), ("RGB", "webp")]
)
@pytest.mark.parametrize("orientation", range(1, 9))
def test_photographs_are_upright(mode, suffix, orientation, tmp_path):
    exif, path = Image.Exif(), tmp_path / f"1.{suffix}"
    exif[0x0112] = orientation
    Image.fromarray(COLOUR[0]).convert(mode).save(path, exif=exif)
    with Image.open(path) as image:
        np.testing.assert_array_equal(as_seen(path)[0], ImageOps.exif_transpose(image).convert("RGB"))


@pytest.mark.parametrize("white", [255, 1023, 4095, 65535])
@pytest.mark.parametrize("frames", [COLOUR, GREY], ids=["ppm", "pgm"])
def test_pnm_keeps_its_values(frames, white, tmp_path):
    values = (frames[0] * (white / 255)).round().astype(">u2" if white > 255 else "u1")
    head = f" # a comment 1 2\n64 48\n{white}\n"
    (tmp_path / "1.pnm").write_bytes(f"P{values.ndim + 3}{head}".encode() + values.tobytes())
    (tmp_path / "2.pnm").write_text(f"P{values.ndim}{head}" + " ".join(map(str, values.ravel())))
    np.testing.assert_array_equal(stored(tmp_path), [values, values])
    np.testing.assert_array_equal(cv2.imread(tmp_path / "1.pnm", cv2.IMREAD_UNCHANGED).sum(), values.sum())


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif"])
def test_a_display_table_is_applied_for_the_eye_but_not_to_measurements(suffix, tmp_path):
    image, table = Image.fromarray(GREY[0]), colormaps["viridis"](np.arange(256), bytes=True)[:, :3]
    image.putpalette(table.tobytes())
    image.save(tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(stored(tmp_path)[0], table[GREY[0]])
    np.testing.assert_array_equal(stored(tmp_path, raw=True)[0], GREY[0])


@pytest.mark.parametrize("suffix", ["gif", "png", "webp"])
def test_an_animation_gives_each_picture(suffix, tmp_path):
    first, *rest = map(Image.fromarray, GREY)
    first.save(tmp_path / f"a.{suffix}", save_all=True, append_images=rest, lossless=True)
    np.testing.assert_array_equal(as_seen(tmp_path / f"a.{suffix}"), as_seen(GREY))


@pytest.mark.parametrize(
    "names",
    [
        "t_0 t_0.25 t_0.5 t_1 t_1.125 t_10.0",
        "z_-1.5 z_-0.25 z_0.0 z_0.5 z_2.0",
        "cam-1 cam-2 cam-10",
        "cam_-1 cam_-2 cam_-10",
        "frame.2 frame.9 frame.10",
        "1.9 1.10 1.11 2.1",
        "9.59.58 9.59.59 10.0.0 10.0.5 10.0.10",
        "1700000000000000001 1700000000000000002 01700000000000000003",
        "a B c",
    ],
)
def test_names_are_ordered_by_the_value_of_their_numbers(names, tmp_path):
    files = [tmp_path / f"{name}.png" for name in names.split()]
    assert in_order(files[::-1]) == files


@pytest.mark.parametrize(
    ("frames", "strays"),
    [
        ("f1.png f2.png f3.png", "background.jpg"),
        ("1.png 2.png 3.png 4.png", "ROI.bmp preview_0.png"),
        ("f1.png f2.png f3.png", "f.jpg"),
        ("f1.png f2.png f3.png", "film.mp4"),
        ("shot.png shot_(1).png shot_(2).png shot_(3).png", ""),
        ("f1.png f2_door.png f3.png f4.png", "f3_copy.png"),
        ("a.png b.png c.png", ""),
        ("day1.png day2.png day3.png night1.png night2.png", ""),
        ("a1.mp4 a2.mp4", "a1.jpg a2.jpg roi.png"),
        ("film.mp4", "background.png roi.png"),
        ("run1.tif run2.tif run3.tif", "AVG_run.tif"),
    ],
)
def test_a_folder_is_its_recording_and_names_what_it_leaves_out(frames, strays, tmp_path):
    for name in (frames + " " + strays).split():
        write_video(tmp_path / name, COLOUR) if name.endswith("mp4") else iio.imwrite(tmp_path / name, COLOUR[0])
    clip = jbgs.open_clip(tmp_path)
    assert [path.name for path in clip.files] == frames.split()
    assert {path.name for path in clip.left_out} == set(strays.split())


@pytest.mark.parametrize(("other", "cause"), [("{}.jpg", "same frame"), ("{}_mask.png", "two sequences")])
def test_two_pictures_of_each_moment_are_refused(other, cause, tmp_path):
    with pytest.raises(jbgs.InputError, match=cause):
        jbgs.open_clip(write_images(write_images(tmp_path, COLOUR, other), COLOUR, "{}.png"))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp", "ppm"])
@pytest.mark.parametrize("size", [0, 900])
def test_an_image_that_cannot_be_read_costs_only_its_own_place(suffix, size, tmp_path):
    whole = stored(write_images(tmp_path, COLOUR, "{}." + suffix))
    (broken := tmp_path / f"3.{suffix}").write_bytes(broken.read_bytes()[:size])
    clip = jbgs.open_clip(tmp_path)
    origins, frames = zip(*clip.frames(), strict=True)
    assert [origin.position for origin in origins] == [0, 1, 3, 4, 5]
    np.testing.assert_array_equal(frames, whole[[0, 1, 3, 4, 5]])
    assert [damage.file for damage in clip.damage] == [str(broken)]
    with pytest.raises(jbgs.InputError, match=f"3.{suffix}.*cannot be read"):
        list(clip.whole())


def test_an_oversized_image_is_refused_by_its_header(tmp_path):
    Image.new("1", (5000, 5000)).save(tmp_path / "a.png")
    (tmp_path / "a.png").write_bytes((tmp_path / "a.png").read_bytes()[:100])
    tiles = (b"not decodable" for _ in range(48 * 48))
    tifffile.imwrite(tmp_path / "a.tif", tiles, shape=(49152, 49152), dtype="u2", tile=(1024, 1024), compression="zlib")
    for name in ("a.png", "a.tif"):
        with pytest.raises(jbgs.InputError, match="past the limit"):
            jbgs.open_clip(tmp_path / name)


@pytest.mark.parametrize("size", [(1, 1), (13, 7), (300, 401)])
def test_a_written_mask_is_a_grey_png_for_other_readers(size):
    mask = (np.random.default_rng(0).random(size) < 0.7).T
    data = mask_as_png(mask)
    for read in (imagecodecs.png_decode(data), cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)):
        np.testing.assert_array_equal(read, np.where(mask, 255, 0).astype(np.uint8), strict=True)
