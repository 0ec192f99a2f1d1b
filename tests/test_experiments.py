"""The experiments' runner, on tiny datasets, and on many devices and processes."""

import functools
import http.server
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from support import read_masks, write_cdnet_video

from jbgs.cli.experiments import main
from jbgs.runtime import learning

QUICK = ["--steps", "250"]
SCRIPT = Path(__file__).parents[1] / "experiments/run_ablations.py"
ON_CPU = os.environ | {"JAX_PLATFORMS": "cpu"}


@pytest.fixture
def dataset(tmp_path):
    for seed, name in enumerate(["baseline/a", "baseline/b", "shadow/c"]):
        write_cdnet_video(tmp_path / "data/dataset" / name, seed=seed)
    return tmp_path / "data"


@pytest.fixture
def trainings(monkeypatch):
    started, decode = [], learning.training_frames
    monkeypatch.setattr(learning, "training_frames", lambda clip, *a: started.append(clip.name) or decode(clip, *a))
    return started


def experiment(*arguments, name="cdnet"):
    return main(name, "", [*map(str, arguments), *QUICK])


def scores(out):
    return json.loads((out / "scores.json").read_text())


def test_a_broken_video_is_named_the_rest_finish_and_a_rerun_does_only_that_one(dataset, tmp_path, capsys, trainings):
    out, frame = tmp_path / "out", dataset / "dataset/baseline/b/input/in000005.png"
    whole = frame.read_bytes()
    frame.write_bytes(whole[:60])
    assert experiment(dataset, "--out", out) == 1
    assert "in000005.png" in capsys.readouterr().err and scores(out)["videos"].keys() == {"a", "c"}
    assert "in000005.png" in scores(out)["failed"]["b"]

    frame.write_bytes(whole)
    trainings.clear()
    assert experiment(dataset, "--out", out) == 0 and len(trainings) == 1
    table, printed = scores(out), capsys.readouterr().out
    a, b, c = (table["videos"][name]["specificity"] for name in "abc")
    assert table["averages"]["overall"]["specificity"] == pytest.approx(((a + b) / 2 + c) / 2)
    assert {"f_measure", "f_measure_paper"} <= table["videos"]["a"].keys() and table["partial"] and not table["failed"]
    assert "Partial dataset (3 of 53)" in printed and "0.8959" in printed
    assert len(read_masks(out / "results/shadow/c")) == 8 and (out / "samples.png").exists()


def test_seeds_give_mean_and_spread(dataset, tmp_path):
    assert (
        experiment(dataset, "--out", tmp_path / "out", "--categories", "shadow", "--seeds", 0, 1, "--recipe", "paper")
        == 0
    )
    each = [
        json.loads((tmp_path / f"out/seed{n}/videos/shadow/c/run.json").read_text())["scores"]["recall"] for n in (0, 1)
    ]
    (row,) = scores(tmp_path / "out")["videos"].values()
    assert [row["recall"], row["recall_spread"]] == pytest.approx([np.mean(each), np.std(each, ddof=1)])


def test_ablations_that_differ_only_at_inference_share_a_training(dataset, tmp_path, trainings):
    assert experiment(dataset, "--out", tmp_path / "out", "--videos", "a", name="ablations") == 0
    rows = scores(tmp_path / "out")["rows"]
    assert len(rows) == 7 and len(trainings) == 4
    assert rows["no-cleanup"]["videos"]["a"]["recall"] > rows["reference"]["videos"]["a"]["recall"]


def test_without_a_dataset_it_says_how_to_get_one(dataset, tmp_path, capsys):
    assert experiment("--out", tmp_path / "out") == 1 and "--download" in capsys.readouterr().err
    assert (
        experiment(dataset, "--out", tmp_path / "out", "--videos", "z") == 1
        and "no z; it has a, b, c" in capsys.readouterr().err
    )


def test_download(dataset, tmp_path, monkeypatch):
    archive = Path(shutil.make_archive(str(tmp_path / "whole"), "zip", dataset))
    (tmp_path / "cut.zip").write_bytes(archive.read_bytes()[:5000])
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def fetch(name):
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            return experiment(tmp_path / "fetched", "--out", tmp_path / "out", "--videos", "c", "--download", url)

        assert (fetch("missing.zip"), fetch("cut.zip"), (tmp_path / "fetched").exists()) == (1, 1, False)
        assert fetch("whole.zip") == 0 and scores(tmp_path / "out")["videos"].keys() == {"c"}
        server.shutdown()


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def together(*commands, devices=1):
    environment = ON_CPU | {"JAX_NUM_CPU_DEVICES": str(devices), "no_proxy": "127.0.0.1"}
    processes = [subprocess.Popen([sys.executable, *map(str, command)], env=environment) for command in commands]
    try:
        assert [process.wait(240) for process in processes] == [0] * len(commands)
    finally:
        for process in processes:
            process.kill()


def test_videos_spread_over_devices_and_processes_merge_into_the_same_table(dataset, tmp_path):
    def command(out):
        return [SCRIPT, dataset, "--out", tmp_path / out, "--steps", 3, "--complexity", "simple", "--rows", "no-noise"]

    joined = ["--coordinator", free_address(), "--processes", 2, "--process-id"]
    together(command("one"))
    together(command("devices"), devices=4)
    together(*([*command("processes"), *joined, i] for i in range(2)))
    one, devices, processes = (scores(tmp_path / out)["rows"]["no-noise"] for out in ("one", "devices", "processes"))
    assert len(one["videos"]) == 3 and one["averages"]["overall"]["f_measure"] > 0
    assert processes["categories"] == one["categories"]
    # More devices mean more threads, and so other rounding.
    assert devices["averages"]["overall"] == pytest.approx(one["averages"]["overall"], rel=0.01)


def test_data_parallel_training_and_sharded_streams_match_one_device(tmp_path):
    worker, address = Path(__file__).with_name("parallel_worker.py"), free_address()
    together([worker, tmp_path / "devices.npz"], devices=4)
    together(*([worker, tmp_path / f"process{i}.npz", address, i] for i in range(2)))
    for name, count in (("devices", 4), ("process0", 2), ("process1", 2)):
        result = np.load(tmp_path / f"{name}.npz")
        assert result["devices"] == count
        np.testing.assert_allclose(result["shared_params"], result["params"], atol=2e-5)
        np.testing.assert_allclose(result["shared_streams"], result["streams"], atol=1e-4)
