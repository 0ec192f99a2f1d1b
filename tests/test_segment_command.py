"""`jbgs segment`: what it writes, and what it never does."""

import base64
import csv
import errno
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest
from support import COUNT, SIZE, TINY, f_measure, fast_model, read_masks, scene, snapshot, write_images

import jbgs
from jbgs.io import archive
from jbgs.io.workspace import Workspace
from jbgs.jobs import exports
from jbgs.runtime import learning

FRAMES, TRUTH = scene()


@pytest.fixture
def clip(tmp_path):
    return write_images(tmp_path / "clip <b>&", FRAMES)


@pytest.fixture
def model(tmp_path):
    jbgs.save_model(tmp_path / "trained.safetensors", fast_model())
    return tmp_path / "trained.safetensors"


def test_every_result(command, clip, tmp_path):
    out, truth = tmp_path / "out", write_images(tmp_path / "truth", TRUTH * np.uint8(255), "gt{:06d}.png")
    extras = "--overlay", "--cutouts", "--plate", "--scores", "--csv"
    status, printed, errors = command("segment", clip, "--out", out, "--groundtruth", truth, *extras)
    assert (status, errors) == (0, "") and "40 masks computed on" in printed

    masks, expected = read_masks(out / "masks"), jbgs.segment(FRAMES, fast_model())
    np.testing.assert_array_equal(masks, 255 * expected.masks)
    np.testing.assert_allclose(np.load(out / "scores.npy"), expected.scores, rtol=2e-3, atol=1e-4)
    np.testing.assert_array_equal(
        iio.imread(out / "cutouts/fg000010.png"), np.dstack([FRAMES[9], masks[9]]) * (masks[9, ..., None] > 0)
    )
    assert np.abs(iio.imread(out / "plate/background.png") - np.median(FRAMES, axis=0)).mean() < 12
    assert len(list((out / "backgrounds").iterdir())) == len(list(jbgs.open_clip(out / "overlay.mp4"))) == COUNT
    rows = list(csv.DictReader((out / "activity.csv").read_text().splitlines()))
    assert [int(row["foreground_pixels"]) for row in rows] == expected.masks.sum(axis=(1, 2)).tolist()

    record = json.loads((out / "run.json").read_text())
    assert record["scores"]["f_measure"] == pytest.approx(f_measure(masks > 0, TRUTH))
    assert (
        record["seed"] == 0
        and "jax" in record["versions"]
        and {"decode", "survey", "infer"} <= record["seconds"].keys()
    )
    assert json.loads(command("evaluate", out / "masks", truth, "--json")[1]) == record["scores"]
    page = (out / "report.html").read_text("utf-8")
    assert "clip &lt;b&gt;&amp;" in page and "<b>" not in page and "Foreground share" in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(sources) == 30 and all(
        iio.imread(base64.b64decode(url.split(",")[1])).shape[:2] == SIZE for url in sources
    )


def test_the_plate_of_a_clip_that_fades_in_is_not_black(command, model, tmp_path):
    clip = write_images(tmp_path / "clip", [*np.zeros_like(FRAMES[:5]), *FRAMES[5:]])
    command("segment", clip, "--out", tmp_path, "--model", model, "--plate", "--sensitivity", 0.3)
    assert np.abs(iio.imread(tmp_path / "plate/background.png") - np.median(FRAMES, axis=0)).mean() < 12


def test_a_rerun_reuses_only_what_still_holds(command, clip, tmp_path, monkeypatch):
    out, trainings, decode = tmp_path / "out", [], learning.Context
    monkeypatch.setattr(learning, "Context", lambda *a: trainings.append(None) or decode(*a))
    roi = write_images(tmp_path / "roi", [np.zeros(SIZE, np.uint8)]) / "in000001.png"
    command("segment", clip, "--out", out)
    first = snapshot(out)
    assert "already there" in command("segment", clip, "--out", out)[1] and snapshot(out) == first
    command("segment", clip, "--out", out, "--roi", roi, "--sensitivity", 2, "--cleanup", 0.5)
    assert not read_masks(out / "masks").any()
    (out / "masks/bin000007.png").unlink()
    command("segment", clip, "--out", out)
    assert snapshot(out / "masks") == {name[6:]: data for name, data in first.items() if name.startswith("masks/")}
    assert len(trainings) == 1
    command("segment", clip, "--out", out, "--seed", 1)
    iio.imwrite(clip / "in000003.png", FRAMES[30])
    command("segment", clip, "--out", out)
    assert len(trainings) == 3


def test_a_shorter_run_leaves_no_stale_results_and_keeps_the_users_files(command, clip, model, tmp_path):
    out = tmp_path / "out"
    command("segment", clip, "--out", out, "--model", model, "--csv")
    (out / "masks/notes.txt").write_text("mine")
    short = write_images(tmp_path / "short", FRAMES[:33])
    assert command("segment", short, "--out", out, "--model", out / "model.safetensors", "--no-backgrounds")[0] == 0
    masks = {f"masks/bin{n:06d}.png" for n in range(1, 34)}
    assert snapshot(out).keys() == masks | {
        "masks/notes.txt",
        "activity.csv",
        "model.safetensors",
        "report.html",
        "run.json",
    }


def test_the_input_folder_can_be_the_output(command, clip, model):
    before = snapshot(clip)
    for options in (["--plate"], ["--sensitivity", 2]):
        assert command("segment", clip, "--out", clip, "--model", model, *options)[0] == 0
    assert before.items() <= snapshot(clip).items() and len(read_masks(clip / "masks")) == COUNT
    status, _, error = command("segment", clip / "masks", "--out", clip, "--model", model)
    assert status == 1 and "would replace" in error


@pytest.mark.parametrize("name", ["report.html", "masks/bin000002.png", "model.safetensors", "backgrounds"])
def test_files_that_jbgs_did_not_write_are_never_replaced(name, command, clip, model, tmp_path):
    out = tmp_path / "out"
    (out / name).parent.mkdir(parents=True)
    (out / name).write_text("mine")
    status, _, error = command("segment", clip, "--out", out, "--model", model)
    assert status == 1 and name in error and snapshot(out) == {name: b"mine"}


def test_a_mask_that_the_user_edited_is_kept(command, clip, model, tmp_path):
    command("segment", clip, "--out", tmp_path / "out", "--model", model)
    (tmp_path / "out/masks/bin000005.png").write_bytes(b"edited")
    before = snapshot(tmp_path / "out")
    assert command("segment", clip, "--out", tmp_path / "out", "--model", model, "--sensitivity", 2)[0] == 1
    assert snapshot(tmp_path / "out") == before


def test_a_full_disk_leaves_the_earlier_results(command, clip, model, tmp_path, monkeypatch):
    out, write = tmp_path / "out", exports.write_mask
    command("segment", clip, "--out", out, "--model", model)
    before = snapshot(out)

    def fill_up(folder, index, mask):
        if index == 38:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))
        write(folder, index, mask)

    monkeypatch.setattr(exports, "write_mask", fill_up)
    status, _, error = command("segment", clip, "--out", out, "--model", model, "--sensitivity", 2)
    assert status == 1 and "No space left" in error and snapshot(out) == before


def test_a_kill_at_any_step_of_publishing_leaves_nothing_that_looks_finished(tmp_path, monkeypatch):
    def publish(out, version, count):
        with Workspace(out, version) as space:
            if not space.finished():
                space.claim(["run.json"], ["masks"])
                for name in ["run.json", *(f"masks/bin{n:06d}.png" for n in range(count))]:
                    space.path(name).write_text(version)
                space.publish("run.json")
        return snapshot(out)

    def dying(function):
        def call(*arguments, **options):
            if (budget.pop() if budget else None) is None:
                raise KeyboardInterrupt
            return function(*arguments, **options)

        return call

    new, kills = publish(tmp_path / "reference", "new", 2), 0
    for steps in range(25):
        out, budget = tmp_path / str(steps), [True] * steps
        old = publish(out, "old", 4)
        with monkeypatch.context() as patch:
            for name in ("rename", "replace", "unlink"):
                patch.setattr(Path, name, dying(getattr(Path, name)))
            try:
                publish(out, "new", 2)
            except KeyboardInterrupt:
                kills += 1
        assert snapshot(out) in (old, new) or not (out / "run.json").exists()
        assert publish(out, "new", 2) == new
    assert 8 < kills < 25


def test_two_runs_cannot_share_an_output_folder(command, clip, model, tmp_path):
    with Workspace(tmp_path / "out", "other"):
        assert "another jbgs run" in command("segment", clip, "--out", tmp_path / "out", "--model", model)[2]


def test_bad_input_gets_one_line_with_the_file_and_the_cause(command, clip, model, tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.mp4").write_text("not a video")
    mixed = write_images(tmp_path / "mixed", [*FRAMES[:3], FRAMES[3, :40]])
    broken = write_images(tmp_path / "broken", FRAMES[:1], "{}.jpg", first=2)
    (broken / "2.jpg").write_bytes((broken / "2.jpg").read_bytes()[:900])
    (tmp_path / "cut").write_bytes(model.read_bytes()[:-9])
    (tmp_path / "flipped").write_bytes(model.read_bytes()[:-9] + b"123456789")
    with monkeypatch.context() as patch:
        patch.setattr(archive, "FORMAT_VERSION", 99)
        jbgs.save_model(tmp_path / "future", fast_model())
    cases = {
        r"missing\\nname: no such file": [tmp_path / "missing\nname"],
        "empty: holds no images": [tmp_path / "empty"],
        "notes.mp4: cannot be read": [tmp_path / "notes.mp4"],
        "in000004.png.* is 64×40 uint8, but the first frame is 64×48": [mixed],
        "2.jpg: cannot be read: .*truncated": [broken],
        "in000001.png: one frame": [clip / "in000001.png"],
        "cut: cannot be read": [clip, "--model", tmp_path / "cut"],
        "flipped: is damaged": [clip, "--model", tmp_path / "flipped"],
        "future: has format version 99": [clip, "--model", tmp_path / "future"],
        "trained.safetensors: is for frames of 64×48": [
            write_images(tmp_path / "tiny", scene(2, TINY)[0]),
            "--model",
            model,
        ],
        "in000004.png: is for frames of 64×40": [clip, "--roi", mixed / "in000004.png"],
    }
    for message, arguments in cases.items():
        status, _, error = command("segment", *arguments, "--out", tmp_path / "out")
        assert status == 1 and re.fullmatch(f"error: .*{message}.*\n", error), error
    assert snapshot(tmp_path / "out") == {}


def test_help_needs_no_jax():
    code = "import sys, jbgs.cli\ntry: jbgs.cli.main(['segment', '--help'])\nfinally: assert 'jax' not in sys.modules"
    assert "--sensitivity" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_a_terminal_shows_the_device_and_the_time_remaining(command, clip, model, tmp_path, monkeypatch):
    from jbgs.runtime.devices import device_name

    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    drawn = command("segment", clip, "--out", tmp_path / "out", "--model", model)[2]
    assert f"{device_name()}: infer" in drawn and re.search(r"[\d-]:[\d-]{2}:[\d-]{2}", drawn)
