"""TIFF stacks and arrays."""

import functools
import io

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from media import COLOUR, GREY, seeded, stored
from PIL import Image, ImageOps

import jbgs

DEEP = GREY.astype(np.uint16) * 3
same = np.testing.assert_array_equal


def page_by_page(path, frames, **options):
    with tifffile.TiffWriter(path) as file:
        for frame in frames:
            file.write(frame, **options)


def by_pillow(path, frames, **options):
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest, **options)


WRITERS = {
    "plain.tif": tifffile.imwrite,
    "big.btf": functools.partial(tifffile.imwrite, bigtiff=True),
    "big-endian.stk": functools.partial(tifffile.imwrite, byteorder=">"),
    "compressed.tif": functools.partial(tifffile.imwrite, compression="lzw"),
    "imagej.tif": functools.partial(tifffile.imwrite, imagej=True, metadata={"axes": "TYX"}),
    "imagej large.tif": functools.partial(tifffile.imwrite, imagej=True, truncate=True, metadata={"axes": "ZYX"}),
    "a.ome.tif": functools.partial(tifffile.imwrite, ome=True, metadata={"axes": "TYX"}),
    "appended.tif": page_by_page,
    "blocks.tif": lambda path, frames: page_by_page(path, np.split(frames, 3), photometric="minisblack"),
    "bare.tif": functools.partial(page_by_page, metadata=None),
    "pillow.tif": by_pillow,
    "a.npy": np.save,
    "columns.npy": lambda path, frames: np.save(path, np.asfortranarray(frames)),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_layout_gives_the_same_frames(name, tmp_path):
    WRITERS[name](tmp_path / name, DEEP)
    clip = jbgs.open_clip(tmp_path / name)
    same(stored(clip), DEEP)
    assert (clip.count, clip.damage) == (6, [])


@pytest.mark.parametrize("name", [*WRITERS, "a.gif"])
def test_a_stack_cut_at_any_byte_gives_true_frames_and_says_what_is_lost(name, tmp_path):
    path, frames = tmp_path / name, GREY[:, :12, :16]
    WRITERS.get(name, by_pillow)(path, frames)
    data, whole = path.read_bytes(), stored(path)

    @seeded(25)
    @given(st.integers(0, len(data) - 1))
    def check(size):
        path.write_bytes(data[:size])
        try:
            clip = jbgs.open_clip(path)
            found = stored(clip)
        except jbgs.InputError as error:
            assert name in str(error) and (size < len(data) / 2 or name == "columns.npy")
        else:
            same(found, whole[: len(found)])
            assert clip.damage or len(found) == len(frames)
            assert len(found) >= len(frames) * size // len(data) - 2 or name == "compressed.tif"

    check()


@pytest.mark.parametrize("options", [{}, {"metadata": None}, {"subfiletype": 1}], ids=str)
@pytest.mark.parametrize("place", [0, 6])
def test_a_thumbnail_is_no_frame(place, options, tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for i, page in enumerate([*DEEP[:place], COLOUR[0, ::4, ::4], *DEEP[place:]]):
            file.write(page, **options if i == place or "metadata" in options else {})
    same(stored(tmp_path / "a.tif"), DEEP)


def test_positions_are_chosen_not_joined(tmp_path):
    page_by_page(path := tmp_path / "a.ome.tif", [DEEP, DEEP[:, ::-1]], metadata={"axes": "TYX"})
    same(stored(path, series=2), DEEP[:, ::-1])
    for options, cause in [({}, "2 series; choose one with --series"), ({"series": 3}, "no series 3")]:
        with pytest.raises(jbgs.InputError, match=cause):
            jbgs.open_clip(path, **options)


@pytest.mark.parametrize(("kind", "axes"), [("imagej", "TZCYX"), ("ome", "TZCYX"), ("ome", "CTZYX"), ("ome", "ZCTYX")])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_slice_and_a_channel_are_chosen(kind, axes, compression, tmp_path):
    values = np.random.default_rng(0).integers(0, 999, (5, 2, 3, 8, 9), np.uint16)
    written = values.transpose(["TZCYX".index(axis) for axis in axes])
    options = {kind: True, "metadata": {"axes": axes}, "compression": compression, "photometric": "minisblack"}
    tifffile.imwrite(path := tmp_path / "a.tif", written, **options)
    same(stored(path, series=2, channel=3), values[:, 1, 2])
    with pytest.raises(jbgs.InputError, match=f"axes {axes}.*3 channels; choose one with --channel"):
        jbgs.open_clip(path, series=1)


def test_a_few_channels_are_not_frames_but_a_long_stack_with_that_default_label_is(tmp_path):
    tifffile.imwrite(tmp_path / "long.tif", np.tile(DEEP, (3, 1, 1)), imagej=True)
    assert len(stored(tmp_path / "long.tif")) == 18
    tifffile.imwrite(tmp_path / "few.tif", DEEP[:3], imagej=True, metadata={"axes": "CYX"})
    with pytest.raises(jbgs.InputError, match="3 channels"):
        jbgs.open_clip(tmp_path / "few.tif")


def test_a_cut_hyperstack_keeps_its_channels_apart(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", np.stack([DEEP, DEEP + 1], 1), imagej=True, metadata={"axes": "TCYX"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    same(stored(path, channel=2), DEEP[:3] + 1)


def test_an_ome_set_of_files_is_read_once(tmp_path):
    planes = "".join(
        f'<TiffData FirstT="{3 * i}" PlaneCount="3"><UUID FileName="{i}.ome.tif">urn:uuid:{i}</UUID></TiffData>'
        for i in range(2)
    )
    sizes = 'SizeX="64" SizeY="48" SizeZ="1" SizeC="1" SizeT="6" DimensionOrder="XYZCT" Type="uint16"'
    for i, part in enumerate(np.split(DEEP, 2)):
        text = f'<?xml version="1.0"?><OME UUID="urn:uuid:{i}"><Image><Pixels {sizes}>{planes}</Pixels></Image></OME>'
        tifffile.imwrite(tmp_path / f"{i}.ome.tif", part, description=text, metadata=None, photometric="minisblack")
    same(stored(tmp_path), DEEP)
    assert len(jbgs.open_clip(tmp_path / "0.ome.tif").files) == 2


def test_display_tables_do_not_change_measurements(tmp_path):
    ramp = np.arange(256, dtype=np.uint16) << 8
    tifffile.imwrite(tmp_path / "green.tif", GREY, colormap=np.stack([0 * ramp, ramp, 0 * ramp]))
    tifffile.imwrite(tmp_path / "inverted.tif", DEEP, photometric="miniswhite")
    same(stored(tmp_path / "green.tif", raw=True), GREY)
    same(stored(tmp_path / "green.tif"), GREY)
    same(stored(tmp_path / "inverted.tif", raw=True), DEEP)
    same(stored(tmp_path / "inverted.tif"), 65535 - DEEP)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_stack_is_upright(orientation, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", GREY, extratags=[(274, "H", 1, orientation, False)])
    image = Image.fromarray(GREY[4])
    image.getexif()[274] = orientation
    same(stored(tmp_path / "a.tif")[4], ImageOps.exif_transpose(image))


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr", "1"])
def test_other_colour_spaces_become_rgb(mode, tmp_path):
    image = Image.fromarray(np.dstack([COLOUR[0], GREY[1] // 2])).convert("RGB" if mode == "YCbCr" else "RGBA")
    image = Image.frombytes(mode, image.size, image.tobytes()) if mode == "CMYK" else image.convert(mode)
    image.save(tmp_path / "a.tif")
    found = stored(tmp_path / "a.tif")[0] * (255 if mode == "1" else 1)
    np.testing.assert_allclose(found.astype(int), image.convert("L" if mode == "1" else "RGB"), atol=1)


def test_a_pickled_array_is_not_loaded(tmp_path):
    np.save(data := io.BytesIO(), np.full((2, 9, 9), None), allow_pickle=True)
    (tmp_path / "a.npy").write_bytes(data.getvalue())
    with pytest.raises(jbgs.InputError, match="holds object"):
        jbgs.open_clip(tmp_path / "a.npy")
