"""Each benchmark's layout and scoring rule, on cases small enough to count by eye."""

import gzip
import struct

import imageio.v3 as iio
import jax
import numpy as np
import pytest
from media import write_video
from PIL import Image
from support import scene, write_cdnet_video, write_images

import jbgs
from jbgs import metrics
from jbgs.datasets import bmc, cdnet, image_sets, lasiesta, sbi
from jbgs.evaluation.scoring import score_folder

LABELS = np.array([[255, 255, 255, 255, 0, 0, 0, 0, 0, 0, 50, 50, 50, 85, 170]], np.uint8)
MASK = np.array([[1, 1, 1, 0, 1, 1, 0, 0, 0, 0, 1, 0, 0, 1, 1]], bool)


def test_the_seven_metrics_by_both_rules():
    counts = jax.jit(jbgs.confusion)(MASK, LABELS)
    assert [int(x) for x in counts] == [3, 2, 1, 4, 1, 2]
    # Recall, specificity, the rates of false positives and negatives, percent wrong, precision, F.
    expected = {
        "cdnet": [3 / 4, 6 / 9, 3 / 9, 1 / 4, 400 / 13, 3 / 6, 6 / 10],
        "paper": [3 / 4, 4 / 6, 2 / 6, 1 / 4, 30, 3 / 5, 6 / 9],
    }
    for rule, values in expected.items():
        assert [float(x) for x in jbgs.scores(counts, rule).values()] == pytest.approx(values)


def test_bmcs_two_class_measure():
    recall, precision = (3 / 4 + 4 / 6) / 2, (3 / 5 + 4 / 5) / 2
    assert metrics.two_class_f_measure(jbgs.Counts(3, 2, 1, 4, 0, 0)) == pytest.approx(2 / (1 / recall + 1 / precision))


def test_counts_past_32_bits_and_empty_videos():
    assert jbgs.scores(jbgs.Counts(3 << 32, 1 << 32, 1 << 32, 1 << 40, 0, 0))["f_measure"] == 0.75
    assert jbgs.scores(jbgs.Counts(0, 0, 0, 9, 0, 0))["f_measure"] == 0


@pytest.mark.parametrize("text", ["2 3", "2 3\r\n", "\ufeff2\t3\n\n", " 2\n3 ", "2,3", '"2";"3"'])
def test_cdnet_scores_only_the_temporal_roi(text, tmp_path):
    write_images(tmp_path / "groundtruth", [LABELS] * 4, "gt{:06d}.png")
    (tmp_path / "temporalROI.txt").write_bytes(text.encode())
    masks = write_images(tmp_path / "masks", np.array([~MASK, MASK, MASK, ~MASK], np.uint8), "bin{:06d}.png")
    for folder in (tmp_path, tmp_path / "groundtruth"):
        scores = score_folder(masks, cdnet.open_truth(folder))
        assert (scores["scored_frames"], scores["f_measure"]) == (2, 0.6)


@pytest.mark.parametrize("text", ["", "2", "3 2", "1,000 2,000", "-2 3", "1.5 3"])
def test_an_unclear_temporal_roi_is_named(text, tmp_path):
    (write_cdnet_video(tmp_path) / "temporalROI.txt").write_text(text)
    with pytest.raises(jbgs.InputError, match="temporalROI"):
        cdnet.open_truth(tmp_path)


def test_missing_masks_missing_labels_and_mixed_labels_are_not_scored_silently(tmp_path):
    video = write_cdnet_video(tmp_path / "video")
    masks = write_images(tmp_path / "masks", np.zeros((7, 12, 15), np.uint8), "bin{:06d}.png")
    with pytest.raises(jbgs.InputError, match="have no mask, the first being 8"):
        score_folder(masks, cdnet.open_truth(video))
    iio.imwrite(video / "groundtruth/gt000002.png", np.tri(12, 15, dtype=np.uint8))
    with pytest.raises(jbgs.InputError, match=r"gt000002\.png"):
        cdnet.open_truth(video).check((12, 15))
    (video / "groundtruth/gt000005.png").unlink()
    with pytest.raises(jbgs.InputError, match="frame 5"):
        cdnet.open_truth(video)


def test_scattered_labels_need_not_fill_the_temporal_roi(tmp_path):
    write_cdnet_video(tmp_path)
    for number in (1, 2, 4, 5, 6, 8):
        (tmp_path / f"groundtruth/gt{number:06d}.png").unlink()
    assert list(cdnet.open_truth(tmp_path).frames) == [2, 6]


def test_sbi_is_numbered_from_zero_and_masks_from_one(tmp_path):
    truth = np.eye(3, dtype=np.uint8)[:, None] * 255
    write_images(tmp_path / "Board/input", truth, "Board_{:06d}.png", first=0)
    write_images(tmp_path / "Board/groundtruth", truth, "gt{:06d}.png", first=0)
    (tmp_path / "Board/temporalROI.txt").write_text("0 3")
    (video,) = sbi.find_videos(tmp_path)
    scores = score_folder(write_images(tmp_path / "masks", truth, "bin{:06d}.png"), video.open().truth)
    assert (video.name, scores["scored_frames"], scores["f_measure"]) == ("Board", 3, 1)


def test_lasiesta_layouts_and_colours(tmp_path):
    colours = np.array(
        [[[0, 0, 0], [255, 0, 0], [0, 255, 0], [255, 255, 0], [255, 255, 255], [128, 128, 128]]], np.uint8
    )
    for root, name, labelled in ((tmp_path, "I_SI_01", "-GT"), (tmp_path / "O_SM_12", "O_SM_12", "_GT")):
        write_images(root / name, [np.full_like(colours, n) for n in range(11)], name + "-{}.bmp")
        write_images(root / (name + labelled), [colours] * 11, name + "-GT_{}.png")
    videos = lasiesta.find_videos(tmp_path)
    assert [(video.name, video.category) for video in videos] == [("I_SI_01", "ISI"), ("O_SM_12", "OSM")]
    for footage in (video.open() for video in videos):
        assert [frame.max() for frame in footage.clip] == list(range(11))
        assert footage.truth.read(10).tolist() == [[0, 255, 255, 255, 170, 170]]


def test_real_lasiesta_labels(shared):
    path = shared / "lasiesta-samples/sample_seg_img_1.png"
    red = (iio.imread(path, mode="RGB") == [255, 0, 0]).all(axis=-1)
    assert red.any() and np.array_equal(lasiesta.read_labels(path) == 255, red)


def test_bmc_trains_on_the_avi_and_pairs_by_number(tmp_path):
    frames, folder = scene()[0], tmp_path / "Video_007"
    write_images(folder / "color", frames[:4], "Img_{}.bmp", first=98)
    write_images(folder / "private_truth", scene()[1][2:4] * np.uint8(255), "Mask_{}.bmp", first=100)
    write_video(folder / "Video_007.avi", frames, "mpeg4")
    footage = bmc.find_videos(tmp_path)[0].open()
    assert (footage.clip.count, footage.training_clip.count, list(footage.truth.frames)) == (4, 40, [2, 3])
    np.testing.assert_array_equal(footage.truth.read(3) == 255, scene()[1][3])


def opened_set(root):
    (found,) = image_sets.find_sets(root, root / "cache")
    footage = found.open()
    levels = ([int(frame[0, 0, 0]) for frame in clip] for clip in (footage.training_clip, footage.clip))
    return *levels, np.argwhere(footage.truth.read(0) == 255)[[0, -1]].tolist()


def test_clevrtex_splits_and_crops(tmp_path):
    objects = np.zeros((240, 320), np.uint8)
    objects[24:120, 64:160] = 1
    for n in range(10):
        write_images(tmp_path / str(n % 2), [np.full((240, 320, 4), 20 * n, np.uint8)], "CLEVRTEX_full_{:06d}.png", n)
        flat = Image.fromarray(objects).convert("P")
        flat.putpalette([255, 255, 255, 0, 0, 0])
        flat.save(tmp_path / str(n % 2) / f"CLEVRTEX_full_{n:06d}_flat.png")
    assert opened_set(tmp_path) == (list(range(40, 200, 20)), [0], [[0, 0], [63, 63]])


@pytest.mark.parametrize("prefix", ["", "objects_room_"])
def test_objects_room_has_four_background_entities(prefix, tmp_path, monkeypatch):
    from tfrecord import example_pb2

    monkeypatch.setattr(image_sets, "OBJECTS_ROOM_TEST", 2)
    entities = np.zeros((7, 64, 64), np.uint8)
    entities[:4], entities[4, 3, 4], entities[6, 9, 9] = 255, 255, 255
    with gzip.open(tmp_path / f"{prefix}objects_room_train.tfrecords", "wb") as file:
        for n in range(5):
            example = example_pb2.Example()
            for name, values in (("image", np.full(64 * 64 * 3, n, np.uint8)), ("mask", entities)):
                example.features.feature[name].bytes_list.value.extend(bytes([x]) for x in values.ravel())
            record = example.SerializeToString()
            file.write(struct.pack("<QI", len(record), 0) + record + bytes(4))
    assert opened_set(tmp_path) == ([2, 3, 4], [0, 1], [[3, 4], [9, 9]])


@pytest.mark.parametrize("mask_folder", ["iseg", "recordings"])
def test_shapestacks_follows_its_split_files(mask_folder, tmp_path):
    objects = np.zeros((224, 224), np.uint8)
    objects[14:112, 14:63] = 32
    (tmp_path / "splits/default").mkdir(parents=True)
    for level, split in ((10, "train"), (20, "test")):
        (tmp_path / f"splits/default/{split}.txt").write_bytes(f"\ufeffenv-{split}\r\n\r\n".encode())
        images = [np.full((224, 224, 3), level + k, np.uint8) for k in range(2)]
        write_images(tmp_path / f"recordings/env-{split}", images, "rgb-w=1-cam_{}-mono-0.png")
    (tmp_path / mask_folder / "env-test").mkdir(parents=True, exist_ok=True)
    for k in (1, 2):
        iio.imwrite(tmp_path / mask_folder / f"env-test/iseg-w=0-cam_{k}-mono-0.map", objects, extension=".png")
    assert opened_set(tmp_path) == ([10, 11], [20, 21], [[0, 0], [31, 15]])
