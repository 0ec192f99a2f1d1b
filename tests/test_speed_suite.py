"""`jbgs bench`."""

import json
import os
import signal
import sys
import time
from functools import partial

import jax.numpy as jnp
import numpy as np
import pytest
from media import stored, write_video
from support import read_masks, scene, write_images

from jbgs.bench import agreement, catalogue, command_rows, compiling, footage, measuring, subtractors
from jbgs.bench.isolation import UnmeasuredError, isolated
from jbgs.bench.measuring import Row
from jbgs.cli import bench

FRAMES = scene()[0]


def too_large():
    return jnp.zeros(1 << 50, jnp.uint8).block_until_ready()


def killed():
    os.kill(os.getpid(), signal.SIGKILL)


def with_peers():
    row = Row("four frames", 0.5, frames=4)
    row.add_rival("greedy", ["numpy"], killed)
    row.add_rival("missing", ["no_such_module"], killed)
    row.add_rival("slow", ["numpy"], partial(float, 1.5))
    return row


def test_rows_and_peers_that_run_out_of_memory_are_reported_and_the_rest_go_on(command, tmp_path, monkeypatch):
    rows = {"huge": too_large, "fine": with_peers}
    entries = {name: catalogue.Entry("", partial(x)) for name, x in rows.items()}
    entries["scoring"] = catalogue.catalogue("cpu", 1)["scoring"]
    monkeypatch.setattr(bench, "catalogue", lambda *_: entries)
    monkeypatch.setattr(measuring, "machine_rates", partial(dict, bandwidth=1e9))
    options = "--size", "16x12", "--batch", 3, "--json", tmp_path / "a.json", "--trace", tmp_path
    status, printed, _ = command("bench", "--check", "--rows", "huge", "f*", "scoring", *options)
    huge, fine, scoring = json.loads((tmp_path / "a.json").read_text())
    assert status == 0 and (huge["seconds"], huge["error"]) == (None, "out of memory")
    assert "| huge | out of memory |" in printed and fine["frames_per_second"] == 8
    assert "| 500.000 | 8.0 |  |  |  |  | greedy: out of memory; missing: absent; slow: 3.00 |" in printed
    assert scoring["unit"] == "frame of 16×12" and list((tmp_path / "scoring").rglob("*.xplane.pb"))
    assert scoring["share_of_machine"] == pytest.approx(2 * 16 * 12 / 1e9 / scoring["seconds"])


def test_what_outlasts_its_time_is_ended():
    with pytest.raises(UnmeasuredError, match="out of time"):
        isolated(partial(time.sleep, 600), seconds=0.1)


def test_a_command_that_fails_gives_its_last_line(tmp_path):
    for said, cause in (("error: out of memory (on the host)", "^out of memory$"), ("error: a.mp4: no", "^a.mp4: no$")):
        with pytest.raises(UnmeasuredError, match=cause):
            command_rows.run_python("-S", "-c", f"raise SystemExit('first\\n{said}')", cache=tmp_path)


def test_options_reach_only_the_rows_that_take_them():
    rows, options = catalogue.catalogue("gpu", 4), {"size": (9, 8), "batch": 2, "peers": []}
    assert rows["infer"].given(options).keywords == options | {"precision": "auto"}
    fixed = rows["train_step_simple_64x64_float32"].given(options)
    assert (fixed.args, fixed.keywords) == (("simple", (64, 64), 32, "float32"), {"peers": []})


def test_bad_options_are_refused_before_any_work(command, tmp_path):
    assert "no such file" in command("bench", "--video", tmp_path / "none.mp4")[2]
    assert "folder that exists" in command("bench", "--json", tmp_path / "none" / "a.json")[2]


def test_a_device_that_differs_or_gives_nan_fails_the_check():
    expected = {name: np.full(100, 2.0) for name in agreement.LIMITS}
    assert agreement.compare({name: x * 1.0001 for name, x in expected.items()}, expected).error is None
    found = expected | {"fast, masks": np.r_[np.zeros(5), np.full(95, 2)], "DFS, backgrounds": np.full(100, np.nan)}
    row = agreement.compare(found, expected)
    assert row.error == "too large in fast, masks and DFS, backgrounds"
    assert row.details["fast, masks"]["note"].startswith("5.0e-02")


def test_the_row_of_the_whole_command_names_its_video_and_scores_it(tmp_path, monkeypatch, command):
    (video := tmp_path / "walk").mkdir()
    write_images(video / "input", FRAMES)
    write_images(video / "groundtruth", scene()[1].astype(np.uint8) * 255)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(command_rows, "run_python", lambda *words, cache: (100.0 + command(*words[2:])[0], 1))
    row = catalogue.catalogue("cpu", 1)["segment_fast"].given({"video": video, "peers": []})()
    assert row.unit.endswith(", walk") and (row.seconds, row.frames) == (100, len(FRAMES))
    assert row.details["F"]["f_measure"] > 0.9


def test_time_in_nested_and_overlapping_spans_counts_once():
    assert compiling.covered([(10, 14), (11, 12), (13, 16), (20, 21)]) == 7


def test_a_shaken_view_moves_and_a_still_one_does_not():
    still, shaken = (np.stack(list(footage.cropped([FRAMES[0]] * 9, x))) for x in (False, True))
    assert still.shape == shaken.shape and len(np.unique(still, axis=0)) == 1 and len(np.unique(shaken, axis=0)) > 4


def test_a_generated_video_repeats_its_first_frames(tmp_path):
    frames = stored(footage.write_loop(tmp_path / "long.mp4", 60, FRAMES.shape[1:3]))
    assert len(frames) == 60 and np.array_equal(frames[:20], frames[40:]) and not np.array_equal(*frames[:2])


def test_a_peers_command_writes_the_masks_that_it_finds_in_memory(tmp_path, monkeypatch):
    expected = np.stack(list(subtractors.masks("MOG2", FRAMES)))
    for source in (write_images(tmp_path / "frames", FRAMES), write_video(tmp_path / "a.mkv", FRAMES, "ffv1", "bgr0")):
        monkeypatch.setattr(sys, "argv", ["", "MOG2", str(source), str(out := tmp_path / f"{source.stem}-out")])
        subtractors.main()
        assert expected.any() and np.array_equal(read_masks(out) == 255, expected)
