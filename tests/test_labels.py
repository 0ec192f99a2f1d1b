"""Labels and masks as people save them, and which frame each belongs to."""

import json

import numpy as np
import pytest
from PIL import Image
from support import SIZE, f_measure, scene, write_images

import jbgs
from jbgs.datasets.cdnet import open_truth
from jbgs.datasets.labels import label_reader, mask_reader

ROWS, COLUMNS = np.mgrid[: SIZE[0], : SIZE[1]]
DAVIS = [0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 128, 64, 0, 0]


def discs(seed):
    """Objects 1 to 4 in six frames, of which the first is empty and the second shows only one."""
    objects, rng = np.zeros((6, *SIZE), np.uint8), np.random.default_rng(seed)
    for frame, count in zip(objects, [0, 1, 4, 4, 4, 4], strict=True):
        for number in range(1, count + 1):
            frame[np.hypot(ROWS - rng.uniform(10, 38), COLUMNS - 16 * number + 8) < rng.uniform(4, 7)] = number
    return objects


def with_palette(indices):
    image = Image.fromarray(indices).convert("P")
    image.putpalette(DAVIS + [0] * (765 - len(DAVIS)) + [224, 224, 192])
    return image


def white(objects):
    return Image.fromarray((objects > 0) * np.uint8(255))


def softened(image):
    return image.resize((4 * SIZE[1], 4 * SIZE[0]), Image.Resampling.NEAREST).resize(
        SIZE[::-1], Image.Resampling.BICUBIC
    )


FORMS = {
    "white.png": white,
    "one-bit.png": lambda x: Image.fromarray(x > 0),
    "ones.png": lambda x: Image.fromarray(np.sign(x)),
    "numbered.png": Image.fromarray,
    "16-bit.png": lambda x: Image.fromarray((x > 0) * np.uint16(65535)),
    "16-bit-numbered.png": lambda x: Image.fromarray(x * np.uint16(1001)),
    "float.tif": lambda x: Image.fromarray(np.float32(x > 0)),
    "grey-128.png": lambda x: Image.fromarray((x > 0) * np.uint8(128)),
    "davis.png": with_palette,
    "davis-rgb.png": lambda x: with_palette(x).convert("RGB"),
    "davis-grey.png": lambda x: with_palette(x.clip(0, 2)).convert("L"),
    "alpha.png": lambda x: Image.merge("LA", [white(x * 0 + 1), white(x)]),
    "soft.png": lambda x: softened(white(x)),
    "soft-red.png": lambda x: softened(with_palette(np.sign(x)).convert("RGB")),
    "white.jpg": white,
    "white-rgb.jpg": lambda x: white(x).convert("RGB"),
}


def saved(folder, images, name="x.png", **options):
    paths = [folder / f"{number}{name[-4:]}" for number in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path, **options)
    return paths


def read_all(reader, paths):
    return np.stack([x[0] if reader is mask_reader else x for x in map(reader(paths), paths)])


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_labels_and_masks_gives_the_same_objects(name, tmp_path):
    for seed in range(4):
        objects = discs(seed)
        paths = saved(tmp_path, [FORMS[name](frame) for frame in objects], name)
        np.testing.assert_array_equal(read_all(label_reader, paths), (objects > 0) * 255)
        np.testing.assert_array_equal(read_all(mask_reader, paths), objects > 0)


@pytest.mark.parametrize("quality", [30, 60, 95, 100])
@pytest.mark.parametrize(("name", "least"), [("white.png", 0.995), ("davis-rgb.png", 0.95)])
def test_jpeg_leaves_no_pixel_unscored(name, least, quality, tmp_path):
    objects = discs(quality).clip(0, 2)
    labels = read_all(label_reader, saved(tmp_path, [FORMS[name](x) for x in objects], ".jpg", quality=quality))
    assert set(labels.ravel()) == {0, 255} and f_measure(labels == 255, objects > 0) > least


def test_cdnets_greys_survive_strays_and_jpeg(tmp_path):
    labels = np.array([0, 255, 50, 170, 255], np.uint8)[discs(0)]
    labels[:, :6] = 85
    strayed = labels.copy()
    strayed[2:, 0, 0] = 86
    np.testing.assert_array_equal(read_all(label_reader, saved(tmp_path, strayed)), labels)
    assert np.mean(read_all(label_reader, saved(tmp_path, labels, ".jpg")) == labels) > 0.97


def test_void_outlines_and_a_trimaps_band_are_not_scored(tmp_path):
    objects = discs(0)
    objects[:, 5] = 255
    labels = read_all(label_reader, saved(tmp_path, [with_palette(x) for x in objects]))
    np.testing.assert_array_equal(labels, np.where(objects == 255, 170, (objects > 0) * 255))
    trimap = np.array([0, 255, 128, 128, 0], np.uint8)[discs(0)]
    np.testing.assert_array_equal(read_all(label_reader, saved(tmp_path, trimap)), np.where(trimap == 128, 170, trimap))


def test_mog2s_shadows_never_count_and_probabilities_are_cut_at_a_half(tmp_path):
    masks = np.array([0, 127, 255, 60, 200], np.uint8)[discs(0)]
    np.testing.assert_array_equal(read_all(mask_reader, saved(tmp_path, masks)), masks >= 200)
    assert not read_all(mask_reader, saved(tmp_path, masks[:2])).any()


def test_unclear_labels_are_named(tmp_path):
    paths = saved(tmp_path, np.array([0, 255, 100, 0, 0], np.uint8)[discs(0)])
    with pytest.raises(jbgs.InputError, match=r"2\.png: has areas of the value 100"):
        read_all(label_reader, paths)
    white(discs(0)[0, :9]).save(paths[3])
    with pytest.raises(jbgs.InputError, match=r"3\.png: has another size"):
        read_all(label_reader, paths)


def test_real_labels_are_read_as_they_are(shared):
    folders = [*shared.glob("[hs]*/*/groundtruth"), *shared.glob("cdnet/*/*/groundtruth")]
    for folder in folders:
        paths = sorted(folder.iterdir())
        paths = paths[:: 1 + len(paths) // 12]
        np.testing.assert_array_equal(read_all(label_reader, paths), [Image.open(p).convert("L") for p in paths])
    assert folders


@pytest.mark.parametrize(
    ("frames", "labels", "places"),
    [
        (range(0, 9), [2, 5], [2, 5]),
        (range(1, 10), [2, 5], [1, 4]),
        (range(100, 109), [102, 105], [2, 5]),
        (range(10, 100, 10), [20, 50], [1, 4]),
        (range(1, 10), [0, 5], [0, 5]),
        (range(0, 9), [5, 9], [4, 8]),
        (range(100, 103), [1, 2, 3], [0, 1, 2]),
    ],
)
def test_labels_pair_with_the_frames_own_numbers(frames, labels, places, tmp_path):
    for number in labels:
        write_images(tmp_path, np.zeros((1, 2, 2), np.uint8), first=number)
    assert list(open_truth(tmp_path, frames).frames) == places
    assert list(open_truth(tmp_path, frames, slice(places[1], None)).frames)[:1] == [0]
    with pytest.raises(jbgs.InputError, match="numbered from 200 to 219"):
        open_truth(tmp_path, range(200, 220))


@pytest.mark.parametrize(("first", "part"), [(0, []), (100, ["--start", 4])])
def test_segment_and_evaluate_score_frames_that_are_not_numbered_from_one(first, part, command, tmp_path):
    frames, masks = scene()
    write_images(tmp_path / "frames", frames, first=first)
    write_images(tmp_path / "exact", masks * np.uint8(255), first=first)
    for place in range(5, 40, 5):
        write_images(tmp_path / "truth", [masks[place].astype(np.uint8)], first=first + place)
    assert (
        command("segment", tmp_path / "frames", "--groundtruth", tmp_path / "truth", "--out", tmp_path / "o", *part)[0]
        == 0
    )
    scores = json.loads((tmp_path / "o/run.json").read_text())["scores"]
    assert scores["f_measure"] > 0.95
    assert json.loads(command("evaluate", tmp_path / "o", tmp_path / "truth", "--json")[1]) == scores
    assert json.loads(command("evaluate", tmp_path / "exact", tmp_path / "truth", "--json")[1])["f_measure"] == 1


def test_bad_labels_are_found_before_training_and_cost_no_masks(command, tmp_path):
    write_images(tmp_path / "input", scene()[0])
    last = sorted(write_images(tmp_path / "groundtruth", scene()[1] * np.uint8(255)).iterdir())[-1]
    last.write_bytes(last.read_bytes()[:50])
    status, _, error = command("segment", tmp_path / "input", "--groundtruth", tmp_path, "--out", tmp_path / "o")
    assert status == 1 and last.name in error and not list(tmp_path.rglob("*.safetensors"))
    status, _, error = command("segment", tmp_path, "--out", tmp_path / "o")
    assert status == 0 and "not scored" in error and len(list((tmp_path / "o/masks").iterdir())) == 40
