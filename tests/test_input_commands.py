"""What the commands read, and what they say of it."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from media import write_video
from support import f_measure, fast_model, read_masks, scene, write_images

import jbgs
from jbgs.datasets.synthetic import photon_scene

FRAMES, TRUTH = scene()


@pytest.fixture
def segment(command, tmp_path, monkeypatch):
    """Runs `jbgs segment` with a trained model, in a folder of its own."""
    monkeypatch.chdir(tmp_path)
    jbgs.save_model("model", fast_model())
    return lambda *arguments: command("segment", *arguments, "--out", "out", "--model", "model", "--csv")


def rows():
    return list(csv.DictReader(Path("out/activity.csv").read_text("utf-8").splitlines()))


def record():
    return json.loads(Path("out/run.json").read_text())


def test_a_part_of_several_files_says_where_each_mask_came_from(segment):
    for name, frames in [("=1+1.mkv", FRAMES[:25]), ("café, 2.mkv", FRAMES[25:])]:
        write_video(Path(name), frames, "ffv1", "bgr0")
    assert segment("=1+1.mkv", "café, 2.mkv", "--start", 4, "--end", 38, "--step", 1)[::2] == (0, "")
    np.testing.assert_array_equal(read_masks(Path("out/masks")) > 0, jbgs.segment(FRAMES, fast_model()).masks[3:38])
    found = [(row["frame"], row["seconds"], Path(row["source_file"]).name, row["source_frame"]) for row in rows()]
    assert found[0] == ("1", "0.120", "=1+1.mkv", "4") and found[-1] == ("35", "1.480", "café, 2.mkv", "13")
    assert rows()[0]["source_file"].startswith(".")


def test_python_takes_the_same_options():
    expected = jbgs.segment(FRAMES, fast_model()).masks
    np.testing.assert_array_equal(jbgs.segment(FRAMES, fast_model(), start=3, end=36).masks, expected[2:36])
    with pytest.raises(jbgs.InputError, match="one frame"):
        jbgs.fit(FRAMES, start=40)


def test_labels_follow_a_selection(segment, command):
    write_images(Path("frames"), FRAMES, "{}.png", first=100)
    write_images(Path("truth"), TRUTH * np.uint8(255), "{}.png", first=100)
    assert segment("frames", "--groundtruth", "truth", "--start", 5, "--step", 2)[0] == 0
    scores = record()["scores"]
    assert scores["f_measure"] == pytest.approx(f_measure(read_masks(Path("out/masks")) > 0, TRUTH[4::2]))
    assert record()["frame_numbers"] == list(range(100, 140))
    assert json.loads(command("evaluate", "out", "truth", "--json")[1])["counts"] == scores["counts"]


def test_damage_is_reported_each_time_and_costs_the_scores_but_not_the_masks(segment, command):
    path = write_video(Path("cut.mkv"), FRAMES, "ffv1", "bgr0")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    for _ in range(2):
        status, _, said = segment(path)
        assert status == 0 and "cut.mkv, frame 37 (1.40 s): the file breaks off" in said
    assert len(rows()) == 36 and record()["damage"][0]["first_frame"] == 37
    assert "the file breaks off" in Path("out/report.html").read_text("utf-8")
    status, _, said = segment(path, "--groundtruth", write_images(Path("truth"), TRUTH[:9] * np.uint8(255)))
    assert status == 1 and "scores need every frame" in said and record()["scores"] is None
    assert command("evaluate", "out", "truth")[0] == 1
    with pytest.warns(UserWarning, match="breaks off"):
        assert len(jbgs.segment(path, fast_model()).masks) == 36


def test_neither_a_stray_nor_an_unreadable_image_shifts_the_masks(segment):
    folder = write_images(Path("frames"), FRAMES)
    (folder / "in000002.png").rename(folder / "background.png")
    (folder / "in000002.png").write_bytes(b"")
    status, _, said = segment(folder)
    assert status == 0 and "in000002.png" in said and "background.png" in said
    assert [path.name[3:] for path in sorted(Path("out/masks").iterdir())] == [
        row["source_file"][-10:] for row in rows()
    ]
    assert len(rows()) == 39


def test_poisson_reads_counts_whatever_their_display_table(command, tmp_path):
    counts, ramp = photon_scene(20, (30, 40)).counts.astype(np.uint8), np.arange(256, dtype=np.uint16) << 8
    np.save(tmp_path / "plain.npy", counts)
    tifffile.imwrite(tmp_path / "inverted.tif", counts.astype(np.uint16), photometric="miniswhite")
    both = np.stack([counts * 0, counts], axis=1)
    tifffile.imwrite(
        tmp_path / "lut.tif", both, imagej=True, metadata={"axes": "TCYX"}, colormap=np.stack([ramp, ramp[::-1], ramp])
    )
    for name, *options in [("plain.npy",), ("inverted.tif",), ("lut.tif", "--channel", 2)]:
        assert command("poisson", tmp_path / name, "--out", tmp_path / name[0], *options)[0] == 0
        np.testing.assert_array_equal(*(np.load(tmp_path / out / "background.npy") for out in ("p", name[0])))
