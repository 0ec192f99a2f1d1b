"""`--objects`, `--zone`, `--events`, `--clips`, `--no-masks` and `--each`, with a method that compiles at once."""

import csv
import json
import re

import imageio.v3 as iio
import motmetrics
import numpy as np
import pytest
import tracking
from media import stored, write_video
from own_method import TwoMedians
from support import read_masks, snapshot, write_images

import jbgs
from jbgs.datasets.synthetic import photon_scene
from jbgs.objects import Event, Moment, Object
from jbgs.report import motion

VISITS = (11, 30), (101, 130)
"""In frames from 1. A box of 8×6 comes in at column 4, and moves a pixel a frame."""
FRAMES = np.full((160, 48, 64, 3), 70, np.uint8)
for _first, _last in VISITS:
    for _i in range(_last - _first + 1):
        FRAMES[_first - 1 + _i, 30:36, 4 + _i : 12 + _i] = 220


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return [tuple(row) for row in csv.reader(file)]


def lossless(path, frames=FRAMES, **options):
    return write_video(path, frames, qp="0", **options)


@pytest.fixture
def segment(command, tmp_path):
    """Runs `jbgs segment` into `out` with a trained model."""
    jbgs.save_model(tmp_path / "model", jbgs.fit(FRAMES[40:44], TwoMedians()))
    return lambda *options: command("segment", *options, "--out", tmp_path / "out", "--model", tmp_path / "model")


def test_all_results_hold_the_known_values(segment, tmp_path):
    out, zone = tmp_path / "out", np.zeros((48, 64), np.uint8)
    zone[:, 30:] = 255
    iio.imwrite(tmp_path / "=<b>far.png", zone)
    zones = "--zone", "near=0,0,13,480", "--zone", tmp_path / "=<b>far.png"
    status, said, _ = segment(lossless(tmp_path / "a.mp4"), "--objects", "--mot", "--clips", "--overlay", *zones)
    assert status == 0 and "objects: 2, events: 2" in said
    header, *found = rows(out / "objects.csv")
    assert ",".join(header) == "frame,seconds,id,x,y,left,top,width,height,area"
    expected = [
        (f, (f - 1) / 25, id, 7.5 + f - a, 32.5, 4 + f - a, 30, 8, 6, 48)
        for id, (a, b) in enumerate(VISITS, 1)
        for f in range(a, b + 1)
    ]
    np.testing.assert_allclose(np.array(found, float), expected)
    boxes = motmetrics.io.loadtxt(out / "mot.txt").reset_index()[["FrameId", "Id", "X", "Y", "Width", "Height"]]
    np.testing.assert_array_equal(boxes, np.array(expected)[:, [0, 2, 5, 6, 7, 8]])
    assert [",".join(row) for row in rows(out / "events.csv")] == [
        "event,first_frame,last_frame,start_seconds,end_seconds",
        "1,11,30,0.400,1.160",
        "2,101,130,4.000,5.160",
    ]
    assert [",".join(row) for row in rows(out / "zones.csv")] == [
        "zone,id,entries,frames,seconds,first_frame",
        "near,1,1,5,0.200,11",
        "'=<b>far,2,1,8,0.320,123",
        "near,2,1,5,0.200,101",
    ]
    for name, part in ("event000001.mp4", FRAMES[:55]), ("event000002.mp4", FRAMES[75:155]):
        np.testing.assert_array_equal(stored(out / "clips" / name)[..., 1] > 145, part[..., 1] > 145)
    # A box and its number are drawn above the object, from its first frame to its last.
    drawn = (np.abs(stored(out / "overlay.mp4")[:, :28].astype(int) - 70) > 60).any(axis=(1, 2, 3))
    np.testing.assert_array_equal(drawn, (FRAMES > 70).any(axis=(1, 2, 3)))
    page = (out / "report.html").read_text("utf-8")
    assert re.findall(r"<figcaption>(Event.*?)<", page) == ["Event 1: 0:00.4 to 0:01.2", "Event 2: 0:04.0 to 0:05.2"]
    assert 'x="62.500" width="18.750"' in page and 'points="8.0,33.0 8.0,33.0 9.0,33.0' in page
    assert "<b>" not in page and "&lt;b&gt;far" in page


def test_times_are_those_of_the_recording(segment, tmp_path):
    def events(*options):
        assert segment(*options, "--clips", "--no-masks")[0] == 0
        return [",".join(row[1:]) for row in rows(tmp_path / "out/events.csv")[1:]]

    halves = lossless(tmp_path / "1.mp4", FRAMES[:110]), lossless(tmp_path / "2.mp4", FRAMES[110:])
    assert events(*halves) == ["11,30,0.400,1.160", "101,130,4.000,5.160"]
    assert events(*halves, "--start", 51, "--step", 2) == ["26,40,4.000,5.120"]
    assert [path.name for path in (tmp_path / "out/clips").iterdir()] == ["event000001.mp4"]
    paused = lossless(tmp_path / "paused.mkv", times=[i + 250 * (i >= 60) for i in range(160)])
    assert events(paused) == ["11,30,0.400,1.160", "101,130,14.000,15.160"]
    folder = write_images(tmp_path / "images", FRAMES)
    for number in 5, 110:
        (folder / f"in{number:06d}.png").write_bytes(b"broken")
    assert events(folder) == ["11,30,,", "101,130,,"]
    assert len(stored(tmp_path / "out/clips/event000002.mp4")) == 79


def test_a_rerun_loses_nothing_and_leaves_nothing_stale(segment, tmp_path):
    out, video = tmp_path / "out", lossless(tmp_path / "a.mp4")
    assert "160 frames" in segment(video, "--objects", "--events", "--no-masks")[1]
    assert sorted(snapshot(out)) == ["events.csv", "model.safetensors", "objects.csv", "report.html", "run.json"]
    assert "reused" in segment(video, "--no-masks")[1]
    assert "events: 1;" in segment(video, "--no-masks", "--max-gap", 5, "--zone", "a=0,0,9,99")[1]
    assert len(rows(out / "events.csv")) == 2 and json.loads((out / "run.json").read_text())["rules"]["max_gap"] == 5
    before = snapshot(out)
    assert "give each --zone again" in segment(video, "--no-masks")[2] and snapshot(out) == before
    segment(video, "--no-masks", "--max-gap", 5, "--zone", "a=0,0,20,99")
    assert snapshot(out)["zones.csv"] != before["zones.csv"]
    (out / "zones.csv").unlink()
    (out / "clips").mkdir()
    (out / "clips/event000001.mp4").write_text("mine")
    assert "jbgs did not write this" in segment(video, "--no-masks", "--clips")[2]
    assert "objects: 0, events: 0" in segment(video, "--no-masks", "--min-area", 49)[1]
    assert len(rows(out / "objects.csv")) == 1 and "Events: none" in (out / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("zones", "message"),
    [(["a=1,2,3"], "LEFT,TOP"), (["a=64,0,5,5"], "covers no pixel"), (["a=1,1,1,1", "a=2,2,2,2"], "two zones")],
)
def test_a_bad_zone_is_refused_before_any_work(zones, message, segment, tmp_path):
    np.save(tmp_path / "a.npy", FRAMES[:4])
    status, _, error = segment(tmp_path / "a.npy", *(f"--zone={zone}" for zone in zones))
    assert status == 1 and message in error and not (tmp_path / "out").exists()


def test_each_recording_has_its_own_results_and_a_bad_one_stops_no_other(segment, tmp_path):
    out, footage = tmp_path / "out", tmp_path / "footage"
    for name in "monday", "tuesday", "empty":
        (footage / name).mkdir(parents=True)
    lossless(footage / "monday/cam.mp4")
    (footage / "monday/bad.mp4").write_text("no video")
    lossless(footage / "tuesday/CAM.mkv", FRAMES[:70])
    write_images(footage / "wednesday", FRAMES[30:94])
    status, said, error = segment(footage, "--each", "--events", "--no-masks")
    assert status == 1 and "3 of 4 recordings" in said and error.count("\n") == 1 and "bad.mp4" in error
    header, bad, *good = rows(out / "summary.csv")
    assert header == ("input", "folder", "frames", "objects", "events", "damaged_places", "error")
    assert "cannot be read" in bad[-1]
    assert [",".join(row[1:]) for row in good] == ["cam,160,2,2,0,", "CAM-2,70,1,1,0,", "wednesday,64,0,0,0,"]
    lossless(footage / "monday/bad.mp4", FRAMES[:70])
    status, said, _ = segment(footage, "--each", "--events", "--no-masks")
    assert status == 0 and said.count("reused") == 3 and len(rows(out / "bad/events.csv")) == 2
    # A later batch neither takes another's folder nor forgets its own.
    first = snapshot(out / "cam")
    segment(
        lossless(tmp_path / "cam.mp4", FRAMES[:70]), footage / "tuesday/CAM.mkv", "gone.mp4", "--each", "--no-masks"
    )
    assert [row[1] for row in rows(out / "summary.csv")[1:]] == ["cam-3", "CAM-2", "gone"]
    assert snapshot(out / "cam") == first


def test_each_does_not_take_its_own_results_for_recordings(command, tmp_path):
    write_images(tmp_path / "data/run", FRAMES[:64])
    jbgs.save_model(tmp_path / "model", jbgs.fit(FRAMES[40:44], TwoMedians()))
    for out in "data", "data":
        said = command("segment", tmp_path / "data", "--each", "--out", tmp_path / out, "--model", tmp_path / "model")[
            1
        ]
        assert "1 of 1 recordings" in said
    assert "reused" in said and len(read_masks(tmp_path / "data/run-2/masks")) == 64


def test_poisson_follows_the_objects_of_its_masks(command, tmp_path):
    np.save(tmp_path / "counts.npy", photon_scene(300, (30, 40)).counts.astype(np.uint16))
    assert command("poisson", tmp_path / "counts.npy", "--out", tmp_path, "--each", "--objects", "--clips")[0] == 0
    moments = jbgs.objects.track(read_masks(tmp_path / "counts/masks"))
    expected = [(moment.frame, thing.id, thing.area) for moment in moments for thing in moment.objects]
    assert [(int(x[0]), int(x[2]), int(x[-1])) for x in rows(tmp_path / "counts/objects.csv")[1:]] == expected
    assert len(expected) > 50 and stored(tmp_path / "counts/clips/event000001.mp4").max() > 200


def test_the_tracking_benchmark_scores_a_folder_from_end_to_end(segment, tmp_path, monkeypatch):
    (tmp_path / "data/box").mkdir(parents=True)
    lossless(tmp_path / "data/box/video.mp4")
    # The reference takes both visits for one animal, so the longer one's 30 of 50 sightings are right.
    places = "".join(f"{f},1,{7.5 + f - a},32.5\n" for a, b in VISITS for f in range(a, b + 1))
    (tmp_path / "data/box/positions.csv").write_text("frame,id,x,y\n" + places)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["tracking.py", "data", "--json", "scores.json", "--model", "model"])
    tracking.main()
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores == {"box": {"on_mask": 1, "frames_with_stray": 0, "idf1": 0.6, "identities": 2}}


def test_the_report_keeps_only_the_longest_paths_and_events(monkeypatch):
    for name, most in ("MOST_PATHS", 3), ("MOST_PICTURES", 2), ("_MOST_POINTS", 40):
        monkeypatch.setattr(motion, name, most)
    gathered, frame = motion.Motion((48, 64), {}), 0
    for id, length in enumerate([5, 50, 3, 40, 2, 30], 1):
        event = Event(id, frame + 1, frame + length, None, None)
        for x in range(length):
            gathered.add(Moment(frame := frame + 1, None, (Object(id, x, 9, x, 9, 1, 1, 1),)), FRAMES[0], event)
        gathered.add_event(event)
        gathered.add(Moment(frame := frame + 1, None, (), (id,)), FRAMES[0], None)
    assert sorted(gathered.paths) == [2, 4, 6] and sum(map(len, gathered.paths.values())) <= 48
    assert [event.event for event in gathered.pictures] == [2, 4] and gathered.visits.sum() == 130
