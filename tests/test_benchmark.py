"""Scoring a function or a tree of masks on a dataset, and the tables and curves that come of it."""

import csv
import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from media import write_video
from own_method import TwoMedians
from support import TINY, f_measure, read_masks, scene, write_cdnet_video, write_images

import jbgs
from jbgs.datasets.cdnet import CDNET
from jbgs.datasets.synthetic import street
from jbgs.evaluation import averages, curves, functions

PLACES = "indoors/a", "indoors/b", "outdoors/c"


@pytest.fixture
def dataset(tmp_path):
    for seed, place in enumerate(PLACES):
        write_cdnet_video(tmp_path / "data" / place, seed=seed)
    return tmp_path / "data"


def difference(frames):
    return np.abs(frames - np.median(frames, axis=0, keepdims=True)).mean(axis=-1)


def expected(seed, limit):
    frames, truth = map(np.stack, zip(*street(8, TINY, seed), strict=True))
    return f_measure((difference(frames) > limit)[1:], truth[1:])


def test_a_function_is_scored_by_the_protocol_and_never_from_an_earlier_call(dataset, tmp_path, command):
    def method(frames):
        return difference(frames) > limit

    for limit in (8, 50):
        scores = jbgs.benchmark(method, dataset, tmp_path / "out")
        a, b, c = (expected(seed, limit) for seed in range(3))
        assert scores["averages"]["overall"]["f_measure"] == pytest.approx(((a + b) / 2 + c) / 2)
        assert scores == json.loads((tmp_path / "out/scores.json").read_text()) and not scores["partial"]
    assert expected(0, 8) != expected(0, 50)
    for results in ("out", "out/results"):
        status, printed, _ = command("evaluate", tmp_path / results, dataset, "--json")
        assert (status, json.loads(printed)["categories"]) == (0, scores["categories"])
    assert jbgs.benchmark(method, dataset, tmp_path / "out", videos=["b"])["unfinished"] == ["a", "c"]
    with pytest.raises(ZeroDivisionError):
        jbgs.benchmark(lambda frames: 1 / 0, dataset, tmp_path / "out")
    assert not json.loads((tmp_path / "out/scores.json").read_text())["videos"]


@pytest.mark.parametrize(
    "answer",
    [
        lambda x: (mask for mask in x > 20),
        lambda x: (x > 20).astype(int)[..., None],
        lambda x: np.select([x > 20, x > 5], [255, 127]).astype(np.uint8),
        lambda x: (x > 20) * 0.3 + 0.21,
        lambda x: np.where(x > 20, 0.501, 0.5),
    ],
)
def test_every_form_of_answer_gives_the_same_masks(answer, dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(functions, "MEMORY_BYTES", 2000)
    monkeypatch.setattr("jbgs.evaluation.publishing.write_curves", lambda *_: None)
    scores = jbgs.benchmark(lambda x: answer(difference(x)), dataset, tmp_path / "out", videos=["a"])
    assert scores["videos"]["a"]["f_measure"] == pytest.approx(expected(0, 20))
    assert set(read_masks(tmp_path / "out/results/indoors/a").ravel()) == {0, 255}


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda x: x[1:] > 9, "gave 7"),
        (lambda x: [*(x > 9)] * 2, "gave more"),
        (lambda x: x[:, 1:] > 9, r"shape \(11, 15\)"),
        (lambda x: x, "from 0 to 1"),
        (lambda x: x * np.nan, "nan"),
        (lambda x: None, "gave 0"),
    ],
)
def test_a_wrong_answer_is_named(answer, message, dataset, tmp_path, caplog):
    scores = jbgs.benchmark(lambda x: answer(difference(x)), dataset, tmp_path / "out", videos=["a"])
    assert re.search(message, scores["failed"]["a"]) and "a: failed" in caplog.text and not scores["videos"]


def test_a_damaged_training_video_fails(tmp_path):
    frames, masks = scene()
    write_images(tmp_path / "Video_001/color", frames[:2], "Img_{}.bmp")
    write_images(tmp_path / "Video_001/private_truth", masks[:2] * np.uint8(255), "Mask_{}.bmp")
    write_video(video := tmp_path / "Video_001/Video_001.avi", frames, "mpeg4")
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 3 // 4])
    assert "Video_001.avi" in jbgs.benchmark(TwoMedians(), tmp_path, tmp_path / "out")["failed"]["Video_001"]


def test_a_recipe_is_reused_aloud_and_its_curve_passes_through_its_masks(dataset, tmp_path, caplog):
    first, again = (jbgs.benchmark(TwoMedians(), dataset, tmp_path / "out", videos=["a"]) for _ in range(2))
    assert first == again and caplog.text.count("result is reused") == 1
    points = csv.DictReader(io.StringIO((tmp_path / "out/curves.csv").read_text()))
    (point,) = (point for point in points if float(point["threshold"]) == 1)
    assert all(float(point[name]) == first["videos"]["a"][name] > 0 for name in ("precision", "recall"))


def test_a_video_that_is_not_run_again_leaves_the_table_when_its_learning_would_change(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr("jbgs.evaluation.publishing.write_curves", lambda *_: None)
    shown = []
    for video, closed_over in (("a", 1), ("b", 1), ("b", 2)):
        monkeypatch.setattr(TwoMedians, "learning_depends_on", lambda *_, value=closed_over: [value])
        shown.append("".join(jbgs.benchmark(TwoMedians(), dataset, tmp_path / "out", videos=[video])["videos"]))
    assert shown == ["a", "ab", "b"]


def test_curves_match_thresholding_each_time():
    rng = np.random.default_rng(0)
    labels = rng.choice(np.array([0, 50, 85, 170, 255], np.uint8), (40, 40))
    score = np.float32(rng.lognormal(labels / 255, 3))
    score[0], score[1, :8] = curves.THRESHOLDS[40:80], [0, -0.0, -1, np.inf, np.nan, 1e-40, 1, 300]
    points = curves.curve(curves.histogram(score, labels))
    assert len(points) == len(curves.THRESHOLDS)
    for threshold, precision, recall in points:
        right, wrong = (np.sum((score > threshold) & np.isin(labels, kind)) for kind in ([255], [0, 50]))
        assert (precision, recall) == pytest.approx((right / (right + wrong), right / np.sum(labels == 255)))


def test_a_tree_with_gaps_is_partial_and_a_missing_mask_fails_its_video(dataset, tmp_path, command):
    for place in PLACES[:2]:
        shutil.copytree(dataset / place / "groundtruth", tmp_path / "masks" / Path(place).name)
    status, printed, _ = command(
        "evaluate", tmp_path / "masks", dataset, "--format", "markdown", "--out", tmp_path / "o"
    )
    assert status == 0 and "| overall | 1.0000 | 1.0000 |" in printed and "Partial dataset (2 of 3)" in printed
    assert printed == (tmp_path / "o/scores.md").read_text("utf-8")
    (tmp_path / "masks/b/gt000004.png").unlink()
    status, printed, error = command("evaluate", tmp_path / "masks", dataset, "--json")
    assert status == 1 and "the first being 4" in error and json.loads(printed)["videos"].keys() == {"a"}
    assert "holds no folder of masks" in command("evaluate", tmp_path / "o", dataset)[2]
    assert (
        "| f\\_measure | 1.0000 |"
        in command("evaluate", tmp_path / "masks/a", dataset / PLACES[0], "--format", "markdown")[1]
    )


def outcome(f, category="x"):
    return {"category": category, "f_measure": f, "f_measure_paper": f}


def test_names_stay_text_in_every_format():
    name = r"=a_b|<i>*c*, 50% & $\x$"
    scores = averages.merge(CDNET, {name: outcome(0.125, "[x]")})
    (row,) = (x for x in csv.DictReader(io.StringIO(jbgs.format_table(scores, "csv"))) if x["level"] == "video")
    assert (row["name"], row["f_measure"]) == (f"'{name}", "0.125")
    assert r"| &emsp;=a\_b\|&lt;i>\*c\*, 50% &amp; \$\\x\$ | 0.1250 | 0.1250 |" in jbgs.format_table(scores)
    latex = (
        r"\quad =a\_b\textbar{}\textless{}i\textgreater{}{*}c{*}, 50\% \& \$\textbackslash{}x\$ & 0.1250 & 0.1250 \\"
    )
    assert {latex, r"{[}x] & 0.1250 & 0.1250 \\"} <= set(jbgs.format_table(scores, "latex").splitlines())


def test_seeds_are_averaged_over_the_videos_that_all_have_finished():
    seeds = {0: {"a": outcome(0.2), "b": outcome(1.0)}, 1: {"a": outcome(0.4), "b": None}}
    scores = averages.over_seeds(CDNET, seeds)
    assert scores["averages"]["overall"]["f_measure"] == pytest.approx(0.3) and scores["unfinished"] == ["b"]
    assert "0.3000 ± 0.1414" in jbgs.format_table(scores)


@pytest.mark.parametrize("page", ["experiments.md", "dfs.md"])
def test_the_examples_in_the_docs_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["run_mine.py", "videos", "--steps", "250"])
    text, names = (Path(__file__).parents[1] / "docs" / page).read_text("utf-8"), {"__name__": "__main__"}
    examples = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert examples
    for example in examples:
        try:
            exec(example, names)
        except SystemExit as end:
            assert end.code == 0
