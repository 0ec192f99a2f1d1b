"""The experiments' runner, on tiny datasets, and on many devices and processes."""

import functools
import http.server
import json
import os
import runpy
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from media import write_video
from support import TINY, read_masks, scene, write_cdnet_video, write_images

import jbgs
from jbgs.datasets.download import download_once
from jbgs.runtime import learning

QUICK = ["--steps", "250"]
SCRIPTS = Path(__file__).parents[1] / "experiments"
SCRIPT = SCRIPTS / "run_ablations.py"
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


def script(path, *arguments):
    with mock.patch("sys.argv", [str(x) for x in (path, *arguments)]), pytest.raises(SystemExit) as end:
        runpy.run_path(str(path), run_name="__main__")
    return end.value.code


def experiment(*arguments, name="cdnet"):
    return script(SCRIPTS / f"run_{name}.py", *arguments, *QUICK)


def edited(name, folder, *replacements):
    """A copy of a script, with each text replaced by the next."""
    text = (SCRIPTS / f"run_{name}.py").read_text("utf-8")
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    (folder / "run_mine.py").write_text(text, "utf-8")
    return folder / "run_mine.py"


OWN_METHOD = "import jbgs\n", "import jbgs\nfrom own_method import TwoMedians\n"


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
    assert len(read_masks(out / "results/shadow/c")) == 8
    assert all((out / name).exists() for name in ("samples.png", "curves.png", "scores.csv", "scores.md", "scores.tex"))
    evaluated = jbgs.evaluate(out, dataset)
    assert all(evaluated[key] == table[key] for key in ("dataset", "partial", "averages", "categories"))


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
    assert "| no-noise |" in (text := (tmp_path / "out/scores.md").read_text("utf-8")) and "| 0.622 |" in text

    again = dataset, "--out", tmp_path / "out", "--videos", "a", "--rows", "no-noise", "--force"
    assert experiment(*again, name="ablations") == 0 and len(trainings) == 5


def test_the_table_keeps_other_videos_only_while_their_results_hold(dataset, tmp_path, capsys):
    def shown(*arguments):
        assert script(mine, dataset, "--out", tmp_path / "out", *arguments) == 0
        return "".join(scores(tmp_path / "out")["videos"])

    mine = edited("cdnet", tmp_path, *OWN_METHOD, "recipe=jbgs.PAPER", "recipe=TwoMedians()")
    assert (shown("--videos", "a", "b"), "reused" in capsys.readouterr().err) == ("ab", False)
    assert shown("--videos", "c") == "abc" and "a, b still hold" in capsys.readouterr().err
    assert shown("--videos", "c") == "abc" and "stored result is reused" in capsys.readouterr().err
    write_images(dataset / "dataset/baseline/b/groundtruth", np.zeros((1, *TINY), np.uint8), "gt{:06d}.png", 4)
    assert shown("--videos", "c") == "ac"
    assert shown("--videos", "c", "--set", "decision.limit=0.2") == "c"
    assert scores(tmp_path / "out")["videos"]["c"]["settings"]["decision"]["limit"] == 0.2
    assert shown("--videos", "b") == "ab"
    mine.write_text(mine.read_text("utf-8") + "# The method may depend on anything here.\n", "utf-8")
    assert shown("--videos", "b") == "b"
    assert script(mine, dataset, "--set", "decision.limits=1") == 1 and "decision.limit" in capsys.readouterr().err


def lasiesta_tree(root, frames, masks):
    write_images(root / "I_SI_01", frames, "I_SI_01-{}.bmp")
    write_images(root / "I_SI_01-GT", masks[..., None] * np.array([[[[255, 0, 0]]]], np.uint8), "I_SI_01-GT_{}.png")
    return "I_SI_01", "| fixed camera |"


def bmc_tree(root, frames, masks):
    write_images(root / "Video_002/color", frames, "Img_{}.bmp")
    write_images(root / "Video_002/private_truth", masks * np.uint8(255), "Mask_{}.bmp")
    write_video(root / "Video_002/Video_002.avi", frames, "mpeg4")
    return "Video_002", "| 0.86 |"


def sbi_tree(root, frames, masks):
    write_images(root / "Board/input", frames, first=0)
    write_images(root / "Board/groundtruth", masks * np.uint8(255), first=0)
    return "Board", "1 of 14"


def image_sets_tree(root, frames, masks):
    (root / "splits/default").mkdir(parents=True)
    large = [
        np.pad(x.repeat(4, 1).repeat(4, 2)[:, :, :224], [(0, 0), (16, 16)] + [(0, 0)] * (x.ndim - 2))
        for x in (frames, masks)
    ]
    for split in ("train", "test"):
        (root / f"splits/default/{split}.txt").write_text("stack")
    write_images(root / "recordings/stack", large[0], "rgb-w=1-cam_{:02}-mono-0.png")
    for path in write_images(root / "iseg/stack", large[1] * np.uint8(32), "iseg-w=0-cam_{:02}-mono-0.png").iterdir():
        path.rename(path.with_suffix(".map"))
    return "ShapeStacks", "| 0.83 |"


@pytest.mark.parametrize("tree", [lasiesta_tree, bmc_tree, sbi_tree, image_sets_tree])
def test_a_copy_of_each_script_runs_a_users_method_and_evaluate_agrees(tree, tmp_path):
    video, expected = tree(tmp_path / "data", *(x[::3] for x in scene()))
    name = tree.__name__.removesuffix("_tree")
    own = ("jbgs.IMAGE_SET", "TwoMedians()", '"decision.cleanup": 0.0', '"decision.limit": 0.12')
    mine = edited(name, tmp_path, *OWN_METHOD, *(own if name == "image_sets" else ("jbgs.PAPER", "TwoMedians()")))
    assert script(mine, tmp_path / "data", "--out", tmp_path / "out") == 0
    table = scores(tmp_path / "out")
    assert table["videos"][video]["f_measure"] > 0.6 and expected in (tmp_path / "out/scores.md").read_text("utf-8")
    assert table["videos"][video]["settings"]["decision"]["limit"] == (0.12 if name == "image_sets" else 0.1)
    evaluated = jbgs.evaluate(tmp_path / "out", tmp_path / "data")
    assert (evaluated["dataset"], evaluated["categories"]) == (table["dataset"], table["categories"])


def test_the_poisson_script_draws_its_figures_and_takes_settings_of_either_form(tmp_path, capsys):
    mine = edited(
        "poisson", tmp_path, "150, 150", "48, 64", "background_dynamics=DRIFTS, foreground_dynamics=MOTIONS", ""
    )
    assert script(mine, "--set", "stabilty=1") == 1 and "stability" in capsys.readouterr().err
    changes = "--set", "foreground.penalty=0.16", "--set", "memory=50", "--force"
    assert script(mine, "--out", tmp_path / "out", "--frames", 120, *changes) == 0
    table = scores(tmp_path / "out")
    published, still, *others = table["methods"].values()
    assert published["f_measure"] > still["f_measure"] and len(others) == 2
    assert table["settings"]["foreground"]["penalty"] == 0.16
    assert table["settings_by_method"]["DFS, adaptive"]["memory"] == 50
    assert {path.stem for path in tmp_path.glob("out/*.png")} == {"weights", "regret", *(f"figure{n}" for n in "1234")}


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

        def fetch_beside_others(_):
            url, folder = f"http://127.0.0.1:{server.server_port}/whole.zip", tmp_path / "shared"
            download_once(url, folder, (folder / "dataset").exists, lambda *_: blocks.append(time.sleep(0.1)))

        blocks = []
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(fetch_beside_others, range(3)))
        assert len(blocks) == 1 and (tmp_path / "shared/dataset/shadow/c").is_dir()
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


@pytest.mark.slow
def test_videos_spread_over_devices_and_processes_merge_into_the_same_table(dataset, tmp_path):
    def command(out):
        return [SCRIPT, dataset, "--out", tmp_path / out, "--steps", 3, "--complexity", "simple", "--rows", "no-noise"]

    joined = ["--coordinator", free_address(), "--processes", 2, "--process-id"]
    assert script(*command("one")) == 0
    together(*([*command("many"), *joined, i] for i in range(2)), devices=4)
    one, many = (scores(tmp_path / out)["rows"]["no-noise"] for out in ("one", "many"))
    assert (
        one["videos"].keys() == many["videos"].keys() == {"a", "b", "c"} and one["averages"]["overall"]["f_measure"] > 0
    )
    # More devices mean more threads, and so other rounding.
    assert many["averages"]["overall"] == pytest.approx(one["averages"]["overall"], rel=0.01)


def test_a_slurm_task_does_its_share_alone_and_ends_on_sigterm(dataset, tmp_path):
    slurm = {"SLURM_JOB_ID": "7", "SLURM_STEP_NODELIST": "localhost", "SLURM_NTASKS": "3", "SLURM_PROCID": "1"}
    stuck = "class Stuck(TwoMedians):\n  def learn(self, clip, _): print(clip.name, flush=True), sys.stdin.read()\n"
    mine = edited(
        "cdnet", tmp_path, *OWN_METHOD, "EXPERIMENT = ", f"{stuck}EXPERIMENT = ", "jbgs.PAPER,\n", "Stuck(),\n"
    )
    paths = os.pathsep.join([str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])])
    command = [sys.executable, mine, dataset, "--out", tmp_path / "out", "--distributed"]
    environment = ON_CPU | slurm | {"SLURM_LOCALID": "0", "PYTHONPATH": paths}
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as task:
        assert Path(task.stdout.readline().strip()).parent.name == "b"
        task.terminate()
        assert task.wait(20) == -signal.SIGTERM


def test_data_parallel_training_and_sharded_streams_match_one_device(tmp_path):
    worker, address = Path(__file__).with_name("parallel_worker.py"), free_address()
    together([worker, tmp_path / "devices.npz"], devices=4)
    together(*([worker, tmp_path / f"process{i}.npz", address, i] for i in range(2)))
    for name, count in (("devices", 4), ("process0", 2), ("process1", 2)):
        result = np.load(tmp_path / f"{name}.npz")
        assert result["devices"] == count
        np.testing.assert_allclose(result["shared_params"], result["params"], atol=2e-5)
        np.testing.assert_allclose(result["shared_streams"], result["streams"], atol=1e-4)
