"""`jbgs segment --online` on files, pipes and a server on loopback, with a method that compiles at once."""

import contextlib
import http.server
import io
import json
import os
import signal
import threading
import time

import av
import jax.numpy as jnp
import numpy as np
import pytest
from media import stored, write_video
from PIL import Image
from support import read_masks, snapshot, write_images
from test_objects_commands import FRAMES, VISITS, lossless, rows

import jbgs
from jbgs.io import backlog, receiving
from jbgs.io.addresses import parse_input
from jbgs.recipes import RECIPES
from jbgs.report.endless import Digest
from jbgs.runtime.online import Learner
from jbgs.settings import settings

TRUTH = FRAMES[..., 0] > 100
PASSWORD = "hunter2"


@settings(tag="test.first_frame")
class FirstFrame(jbgs.Method):
    """The first frame is the background, and the state adds up the time."""

    takes_background = True

    def learn(self, clip, context):
        raise NotImplementedError

    def segment(self, params, frames):
        error = jnp.abs(jbgs.to_unit(frames) - params["plate"][None]).max(axis=-1)
        return jbgs.Segmentation(params["plate"][None], 0 * error, error / 0.3, error > 0.3)

    def looks(self, params):
        return [params["plate"]]

    def online(self):
        def step(state, frame, seconds):
            result = self.segment(state, frame[None])
            return state | {"seconds": state["seconds"] + seconds}, jbgs.Segmentation(*(x[0] for x in result[:4]))

        def init(frame, params):
            return params or {"plate": jbgs.to_unit(frame), "seconds": jnp.float32(0)}

        return jbgs.Online(init, step, lambda state: {name: np.array(x) for name, x in state.items()})


@pytest.fixture
def online(command, tmp_path, monkeypatch):
    monkeypatch.setitem(RECIPES, "fast", FirstFrame())
    return lambda *options: command("segment", *options, "--online", "--out", tmp_path / "out")


def record(folder):
    return json.loads((folder / "out/run.json").read_text())


def at_each_frame(monkeypatch, action):
    """Calls `action` with the number of each frame, just before it is segmented."""
    step, numbers = Learner.step, iter(range(1, 10_000))
    monkeypatch.setattr(Learner, "step", lambda *arguments: (action(next(numbers)), step(*arguments))[1])


def test_a_file_gives_all_results_and_is_reused(online, tmp_path):
    out, video = tmp_path / "out", lossless(tmp_path / "a.mp4")
    options = video, "--objects", "--clips", "--overlay", "--plate", "--csv", "--scores", "--zone", "near=0,0,13,480"
    assert online(*options)[0] == 0
    np.testing.assert_array_equal(read_masks(out / "masks") > 0, TRUTH)
    assert [tuple(map(int, row[1:3])) for row in rows(out / "events.csv")[1:]] == list(VISITS)
    assert [row[:3] for row in rows(out / "zones.csv")[1:]] == [("near", "1", "1"), ("near", "2", "1")]
    # From a second before each event until two after it, as far as there are frames.
    clips = [stored(path)[..., 0].max(axis=(1, 2)) > 150 for path in sorted((out / "clips").iterdir())]
    assert [(x.argmax(), x.sum(), len(x)) for x in clips] == [(10, 20, 80), (20, 30, 80)]
    assert len(stored(out / "overlay.mp4")) == len(np.load(out / "scores.npy")) == len(FRAMES)
    assert jbgs.load_model(out / "model.safetensors").params["seconds"] == pytest.approx(len(FRAMES) / 25, 1e-4)
    assert "reused" in online(*options)[1]
    assert online(*options, "--end", 40)[0] == 0
    assert len(read_masks(out / "masks")) == 40 and len(list((out / "clips").iterdir())) == 1


def test_a_model_and_a_picture_of_the_empty_scene_are_where_it_starts(online, tmp_path):
    out, frames = tmp_path / "out", write_images(tmp_path / "in", FRAMES[15:20])
    Image.fromarray(FRAMES[0]).save(tmp_path / "empty.png")
    for start in ("--background", tmp_path / "empty.png"), ("--model", out / "model.safetensors"):
        assert online(frames, *start)[0] == 0
        np.testing.assert_array_equal(read_masks(out / "masks") > 0, TRUTH[15:20])


def test_results_appear_as_it_runs_and_ctrl_c_leaves_them_whole(online, tmp_path, monkeypatch):
    out, seen = tmp_path / "out", []

    def interrupt(number):
        if number == 120:
            seen.extend([rows(out / "events.csv")[1][1:3], len(list((out / "masks").iterdir())) > 110])
            signal.raise_signal(signal.SIGINT)

    at_each_frame(monkeypatch, interrupt)
    options = lossless(tmp_path / "a.mp4"), "--objects", "--clips", "--overlay"
    with pytest.raises(SystemExit, match="130"):
        online(*options)
    assert seen == [("11", "30"), True] and rows(out / "events.csv")[2][1:3] == ("101", "120")
    assert len(read_masks(out / "masks")) == len(stored(out / "overlay.mp4")) == record(tmp_path)["frames"] == 120
    assert len(stored(out / "clips/event000002.mp4")) == 40
    assert "reused" not in online(*options)[1] and record(tmp_path)["frames"] == len(FRAMES)


def test_a_run_that_died_is_made_again_and_spares_the_users_files(online, tmp_path, monkeypatch):
    at_each_frame(monkeypatch, lambda number: 1 / (number - 20))
    video = lossless(tmp_path / "a.mp4", FRAMES[:30])
    with pytest.raises(ZeroDivisionError):
        online(video, "--objects")
    (tmp_path / "out/masks/notes.txt").write_text("mine")
    assert online(video, "--objects")[0] == 0 and record(tmp_path)["frames"] == 30
    assert (tmp_path / "out/masks/notes.txt").read_text() == "mine"


@contextlib.contextmanager
def piped(path):
    """The file's bytes on standard input."""
    usual, (source, sink) = os.dup(0), os.pipe()
    os.write(sink, path.read_bytes())
    os.close(sink)
    os.dup2(source, 0)
    try:
        yield
    finally:
        os.dup2(usual, 0)
        os.close(source)


def test_a_pipe_loses_no_frame_and_its_results_are_not_replaced_unasked(online, command, tmp_path, monkeypatch):
    monkeypatch.setattr(backlog, "_LATE", -100)
    video = lossless(tmp_path / "a.mkv")
    with piped(video):
        assert online("-", "--events", "--start", 3, "--step", 2)[0] == 0
    np.testing.assert_array_equal(read_masks(tmp_path / "out/masks") > 0, TRUTH[2::2])
    assert rows(tmp_path / "out/events.csv")[1] == ("1", "5", "14", "0.400", "1.120")
    before = snapshot(tmp_path / "out")
    assert "cannot be made again" in online(video)[2]
    assert command("segment", video, "--out", tmp_path / "out")[0] == 1 and snapshot(tmp_path / "out") == before
    assert online(video, "--force")[0] == 0 and record(tmp_path)["frames"] == len(FRAMES)
    (tmp_path / "text").write_text("no video")
    with piped(tmp_path / "text"):
        assert online("-")[::2] == (1, "error: the pipe: cannot be read: Invalid data found when processing input\n")


@contextlib.contextmanager
def server(*answers):
    """An address with a password. Each connection gets the next answer, which is a function of the handler."""
    left = list(answers)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            with contextlib.suppress(ConnectionError):
                left.pop(0)(self) if left else self.send_error(503)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as own:
        threading.Thread(target=own.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://admin:{PASSWORD}@127.0.0.1:{own.server_port}/{PASSWORD}/video?pwd={PASSWORD}"
        own.shutdown()


def motion_jpeg(frames, period=0.002, then=lambda: None):
    def answer(handler):
        handler.send_response(200)
        handler.send_header("Content-Type", "multipart/x-mixed-replace;boundary=frame")
        handler.end_headers()
        for frame in frames:
            Image.fromarray(frame).save(file := io.BytesIO(), "jpeg", quality=95)
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {file.tell()}\r\n\r\n"
            handler.wfile.write(head.encode() + file.getvalue() + b"\r\n")
            time.sleep(period)
        then()

    return answer


def assert_no_password(folder, *texts):
    contents = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    assert not any(PASSWORD.encode() in content for content in (*contents, *map(str.encode, texts)))


def test_a_stream_is_joined_again_after_a_dropout_and_its_password_stays_secret(online, tmp_path, monkeypatch):
    monkeypatch.setattr(backlog, "_LATE", 100)
    monkeypatch.setattr(receiving, "_SILENCE", 0.5)
    # The first connection falls silent, the second is refused, and the third has larger frames.
    silent, larger = motion_jpeg(FRAMES[:40], then=lambda: time.sleep(1)), FRAMES[90:140].repeat(2, 1).repeat(2, 2)
    with server(silent, lambda handler: handler.send_error(503), motion_jpeg(larger)) as address:
        status, *said = online(address, "--csv", "--objects", "--give-up", 1)
    assert status == 0 and said[1].count("after frame 40: the connection was lost") == 1
    np.testing.assert_array_equal(read_masks(tmp_path / "out/masks") > 0, np.concatenate([TRUTH[:40], TRUTH[90:140]]))
    seconds = [float(row[1]) for row in rows(tmp_path / "out/activity.csv")[1:]]
    assert seconds == sorted(seconds) and seconds[40] - seconds[39] > 0.5
    assert record(tmp_path)["input"].startswith("http://127.0.0.1:")
    assert_no_password(tmp_path, *said)


def test_frames_are_skipped_when_it_falls_behind_and_keep_their_numbers(online, tmp_path, monkeypatch):
    monkeypatch.setattr(backlog, "_LATE", 0.05)
    at_each_frame(monkeypatch, lambda _: time.sleep(0.03))
    with server(motion_jpeg(FRAMES)) as address:
        status, _, said = online(address, "--end", 150)
    numbers = [int(path.stem[3:]) for path in sorted((tmp_path / "out/masks").iterdir())]
    assert status == 0 and "frames are skipped" in said and numbers[-1] == 150
    assert record(tmp_path)["skipped_frames"] == 150 - len(numbers) > 0
    np.testing.assert_array_equal(read_masks(tmp_path / "out/masks") > 0, TRUTH[np.array(numbers) - 1])


def test_a_file_on_a_server_is_read_once_and_whole(online, tmp_path, monkeypatch):
    monkeypatch.setattr(backlog, "_LATE", -100)
    data = lossless(tmp_path / "a.mkv").read_bytes()

    def answer(handler):
        handler.send_response(200)
        handler.send_header("Content-Length", len(data))
        handler.end_headers()
        handler.wfile.write(data)

    with server(answer) as address:
        assert online(address)[::2] == (0, "")
    np.testing.assert_array_equal(read_masks(tmp_path / "out/masks") > 0, TRUTH)


def test_a_camera_ends_well_on_a_request_to_terminate(online, tmp_path, monkeypatch):
    opened, usual, video = [], av.open, write_video(tmp_path / "a.mkv", FRAMES)
    monkeypatch.setattr(av, "open", lambda *arguments, **_: (opened.append(arguments[:3]), usual(video))[1])
    monkeypatch.setattr("sys.platform", "linux")
    at_each_frame(monkeypatch, lambda number: number == 5 and signal.raise_signal(signal.SIGTERM))
    assert online("camera:1")[0] == 0 and opened[0] == ("/dev/video1", "r", "v4l2")
    assert record(tmp_path)["frames"] == 5 and record(tmp_path)["stopped"]


def test_no_error_quotes_a_password(online, command, tmp_path, capsys):
    with server(lambda handler: handler.send_error(403)) as address:
        failures = [
            online(address),
            online(address, "--each"),
            online(address, address),
            online(address.removeprefix("http://")),
            online(address.replace("http", "gopher")),
            command("segment", address, "--out", tmp_path / "out"),
            command("poisson", address, "--out", tmp_path / "out"),
        ]
        with pytest.raises(SystemExit):
            online("a.mp4", "--step", address)
    assert "403" in failures[0][2] and [status for status, *_ in failures] == [1] * len(failures)
    assert_no_password(tmp_path, *(text for _, *texts in failures for text in texts), *capsys.readouterr())


@pytest.mark.parametrize("rest", ["me:p@ss@cam:554/a", "me:p/ss@cam/a", "cam/user=me&pwd=p@ss", "cam?key=ss", "cam#ss"])
def test_the_name_of_an_address_holds_no_part_of_a_password(rest):
    address = parse_input(f"rtsp://{rest}")
    assert address.name in ("rtsp://cam:554", "rtsp://cam", "rtsp://...") and "ss@" not in repr(address)


@pytest.mark.parametrize(("work", "share"), [(0.03, 1), (0.1, 0.4)])
def test_bursts_are_not_late_and_a_slow_reader_skips_evenly(work, share):
    now, taken = 0.0, []
    waiting = backlog.Backlog(lambda: now)
    for burst in range(10):
        for number in range(100 * burst, 100 * burst + 100):
            waiting.put(number, number / 25, 1000, True)
        while now < 4 * (burst + 1) and (number := waiting.get(0)) is not None:
            taken.append(number)
            now += work
        now = max(now, 4 * (burst + 1))
    assert len(taken) == pytest.approx(1000 * share, abs=15) and np.diff(taken).max() <= 4


def test_the_report_of_an_endless_stream_keeps_its_peaks_in_bounded_memory():
    digest = Digest()
    for position in range(20_000):
        digest.add(position, float(position == 12_345), position // 10_000, dict)
    summary = digest.summary()
    (curve,) = summary.curves.values()
    assert len(curve["share"]) == 2500 and np.flatnonzero(curve["share"]) == [12_345 // 8]
    assert summary.look_by_frame == [0] * 1250 + [1] * 1250 and list(summary.samples) == [4095, 8191, 12287, 16383]
