"""The life of a command: what is reused, what is computed again, and what is never lost."""

import dataclasses
import errno
import gc
import json
import re
import signal
import threading
import time
from pathlib import Path

import imageio.v3 as iio
import jax
import numpy as np
import own_method
import pytest
from own_method import TwoMedians, lamp_scene
from support import TINY, read_masks, snapshot, write_images

import jbgs
from jbgs.aene import decision, layers, recipe
from jbgs.cli.process import run_command
from jbgs.datasets.synthetic import photon_scene
from jbgs.io.workspace import Workspace
from jbgs.jobs import poisson, segment, sweeps
from jbgs.jobs.lifecycle import run_job
from jbgs.runtime import inference, keys
from jbgs.runtime.monitor import Monitor

FRAMES, TRUTH = lamp_scene()
COUNTS = photon_scene(300, (30, 40)).counts.astype(np.uint16)


def run(out, method=None, **options):
    return run_job(segment.SegmentJob(jbgs.open_clip(FRAMES), out, method or TwoMedians(), **options), Monitor())


@pytest.fixture
def segment_command(command, tmp_path):
    """Runs `jbgs segment` into `out` with a trained model."""
    np.save(tmp_path / "frames.npy", FRAMES)
    jbgs.save_model(tmp_path / "model", jbgs.fit(FRAMES, TwoMedians()))
    start = "segment", tmp_path / "frames.npy", "--out", tmp_path / "out", "--model", tmp_path / "model"
    return lambda *options: command(*start, *options)


def test_a_users_method_gets_masks_and_a_timeline_of_its_looks(tmp_path):
    assert run(tmp_path)["looks"] == 2
    np.testing.assert_array_equal(read_masks(tmp_path / "masks"), 255 * TRUTH)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert re.findall(r'<rect x="(.*?)" width="(.*?)"', page) == [("0.00", "50.00"), ("50.00", "50.00")]
    assert len(re.findall(r'<img [^>]*alt="Look \d"', page)) == 2


def test_only_what_a_job_needs_is_computed_and_the_report_is_the_same(tmp_path, monkeypatch):
    def pictures(out):
        run(out, exports=["masks"])
        return re.findall(r'src="(.*?)"', (out / "report.html").read_text("utf-8"))

    expected, blocks = pictures(tmp_path / "short"), []
    monkeypatch.setattr(segment, "SHORT_CLIP_PIXELS", 0)
    monkeypatch.setattr(inference, "Block", lambda *x, make=inference.Block: blocks.append(make(*x)) or blocks[-1])
    assert pictures(tmp_path / "long") == expected and len(expected) == 26
    assert {name for name, x in blocks[0].result._asdict().items() if x is not None} == {"masks"}


@pytest.mark.parametrize("looks", [2, 5], ids=["right", "wrong"])
def test_a_foreseen_model_is_compiled_while_it_is_learnt_and_only_once(looks, tmp_path, monkeypatch):
    def learn(self, clip, context, learn=TwoMedians.learn):
        context.foresee({"plates": jax.ShapeDtypeStruct((looks, *FRAMES.shape[1:]), np.uint8)})
        assert begun.wait(60)
        return learn(self, clip, context)

    def hear(event, *_, fun_name="", **__):
        if event.endswith("backend_compile_duration") and "infer" in fun_name:
            by_main_thread.append(threading.current_thread() is threading.main_thread())
            begun.set()

    begun, by_main_thread = threading.Event(), []
    monkeypatch.setattr(TwoMedians, "learn", learn)
    inference.infer.clear_cache()
    jax.monitoring.register_event_duration_secs_listener(hear)
    try:
        run(tmp_path)
    finally:
        jax.monitoring.unregister_event_duration_listener(hear)
    assert by_main_thread == ([False] if looks == 2 else [False, True])
    np.testing.assert_array_equal(read_masks(tmp_path / "masks"), 255 * TRUTH)


def test_each_change_computes_again_what_it_touches_and_no_more(tmp_path, monkeypatch):
    def outcome(*method, **options):
        record = run(tmp_path, *method, **options)
        return "nothing" if record.get("reused") else record["model_origin"]

    assert [outcome(), outcome(), outcome(force=True), outcome()] == ["learnt", "nothing", "learnt", "nothing"]
    assert outcome(jbgs.override(TwoMedians(), {"decision.limit": 2})) == "reused"
    assert not read_masks(tmp_path / "masks").any()
    assert [outcome(TwoMedians(every=3)), outcome()] == ["learnt", "reused"]
    monkeypatch.setitem(own_method.WEIGHTS, "gain", np.zeros(3, np.float32))
    inference.infer.clear_cache()
    inference._apply.clear_cache()
    assert outcome() == "reused" and not read_masks(tmp_path / "masks").any()
    inference.infer.clear_cache()
    inference._apply.clear_cache()


def test_code_counts_by_its_source_files_and_package_data(tmp_path, monkeypatch):
    def key(name, code="x = 1", weights=b"1"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text(code)
        (tmp_path / name / "weights.bin").write_bytes(weights)
        monkeypatch.syspath_prepend(tmp_path)
        return keys.digest(__import__(name))

    assert key("keyed_a") == key("keyed_b")
    assert len({key("keyed_c"), key("keyed_d", code="x = 2"), key("keyed_e", weights=b"2")}) == 3


def test_the_papers_model_is_keyed_by_its_traced_training(monkeypatch):
    def key(changes=None):
        recipe._first_step.clear_cache()
        changed = jbgs.override(jbgs.PAPER, {"complexity": None} | (changes or {}))
        return keys.digest(*changed.learning_depends_on(TINY))

    usual = key()
    monkeypatch.setattr(decision, "threshold", None)
    monkeypatch.setattr(jbgs.aene.model, "to_unit", lambda x: jbgs.to_unit(x))
    assert key({"decision.noise_weight": 1, "decision.cleanup": 0}) == usual
    others = [key({"loss.beta": 3})]
    for module, name, edit in ((jbgs.aene.loss, "soft_mask", lambda x, _: x), (layers, "GROUP_SIZE", 8)):
        with monkeypatch.context() as patch:
            patch.setattr(module, name, edit)
            others.append(key())
    assert len({usual, *others}) == 4
    recipe._first_step.clear_cache()


def test_the_command_says_what_it_reuses_and_takes_set_and_force(segment_command, tmp_path):
    assert "computed on" in segment_command()[1] and "already there" in segment_command()[1]
    assert "computed on" in segment_command("--force")[1]
    segment_command("--set", "decision.limit=2")
    assert not read_masks(tmp_path / "out/masks").any()
    assert "every: applies to learning" in segment_command("--set", "every=2")[2]
    assert "there are decision.limit" in segment_command("--set", "decision.limt=2")[2]


def test_a_rerun_makes_the_earlier_exports_anew(segment_command, tmp_path):
    segment_command("--overlay", "--csv", "--scores", "--plate", "--cutouts")
    before = snapshot(tmp_path / "out")
    (tmp_path / "out/overlay.mp4").unlink()
    segment_command("--set", "decision.limit=2")
    assert snapshot(tmp_path / "out").keys() == before.keys() - {"overlay.mp4"}
    assert np.load(tmp_path / "out/scores.npy").max() < 1
    assert not iio.imread(tmp_path / "out/cutouts/fg000001.png").any()
    assert "already there" in segment_command("--set", "decision.limit=2")[1]


def test_one_command_never_removes_the_results_of_another(command, segment_command, tmp_path):
    np.save(tmp_path / "counts.npy", COUNTS[:20])
    segment_command()
    assert command("poisson", tmp_path / "counts.npy", "--out", tmp_path / "cells", "--set", "memory=50")[0] == 0
    assert json.loads((tmp_path / "cells/run.json").read_text())["settings"]["memory"] == 50
    before = snapshot(tmp_path)
    assert "another command" in command("poisson", tmp_path / "counts.npy", "--out", tmp_path / "out", "--force")[2]
    assert "another command" in segment_command("--out", tmp_path / "cells")[2]
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("option", [("--groundtruth", "out/masks"), ("--roi", "link/bin000001.png")])
def test_no_input_is_replaced_by_a_result(option, segment_command, tmp_path):
    segment_command()
    (tmp_path / "link").symlink_to(tmp_path / "out/masks")
    before = snapshot(tmp_path / "out")
    assert "would replace" in segment_command(option[0], tmp_path / option[1], "--set", "decision.limit=2")[2]
    assert snapshot(tmp_path / "out") == before


@pytest.mark.parametrize("content", ["", "[]", '{"key": 1}', "\0\0\0"])
def test_a_damaged_manifest_is_named_and_nothing_is_replaced(content, segment_command, tmp_path):
    segment_command()
    before = snapshot(tmp_path / "out")
    (tmp_path / "out/.jbgs/job/manifest.json").write_text(content)
    status, _, error = segment_command("--force")
    assert status == 1 and "manifest.json is damaged" in error and snapshot(tmp_path / "out") == before


def test_poisson_goes_on_after_a_full_disk_and_maps_no_file_when_it_publishes(tmp_path, monkeypatch):
    job, heard, mapped = poisson.PoissonJob(jbgs.open_clip(COUNTS), tmp_path), [], []
    monkeypatch.setattr(sweeps, "CHECKPOINT_SECONDS", 0)

    def fill_up(folder, index, mask, write=sweeps.write_mask):
        if index == 20:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(folder, index, mask)

    def publish(space, last, publish=Workspace.publish):
        if (maps := Path("/proc/self/maps")).exists():
            mapped.extend(line for line in maps.read_text().splitlines() if str(tmp_path) in line)
        publish(space, last)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(sweeps, "write_mask", fill_up)
        run_job(job, Monitor())
    monkeypatch.setattr(Workspace, "publish", publish)
    run_job(job, Monitor(lambda *news: heard.append(news)))
    assert next(done for stage, done, _ in heard if stage == "smooth") == 44 and not mapped
    resumed = np.load(tmp_path / "foreground.npy")
    assert not run_job(dataclasses.replace(job, force=True), Monitor()).get("reused")
    np.testing.assert_array_equal(resumed, np.load(tmp_path / "foreground.npy"))


def test_ctrl_c_is_not_lost_in_a_garbage_collection_or_an_import(capsys):
    def in_a_collection():
        gc.callbacks.append(lambda phase, _: phase == "stop" and signal.raise_signal(signal.SIGINT))
        try:
            gc.collect(0)
        finally:
            gc.callbacks.pop()
        for _ in range(500):
            time.sleep(0.01)

    def in_an_import():
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ImportError("initialization failed") from None

    # A shell starts its background jobs with this signal ignored.
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    statuses = run_command(in_a_collection), run_command(in_an_import)
    signal.signal(signal.SIGINT, usual)
    assert statuses == (130, 130) and capsys.readouterr().err == "interrupted; the same command resumes\n" * 2


@pytest.mark.parametrize("library", [np, jax.numpy])
def test_running_out_of_memory_is_one_line(library, capsys):
    assert run_command(lambda: jax.block_until_ready(library.ones((1 << 25, 1 << 25), "uint8"))) == 1
    assert re.fullmatch("error: out of memory .*--micro-batch.*\n", capsys.readouterr().err)


def test_xla_keeps_no_cache_of_its_own_in_a_folder_that_may_be_unusable():
    run_command(lambda: None)
    assert jax.config.values["jax_persistent_cache_enable_xla_caches"] == "none"


def test_a_picture_of_the_empty_scene_reaches_the_method_on_the_clips_levels(tmp_path, monkeypatch):
    seen, picture = [], np.full(FRAMES.shape[1:], 51, np.uint8)
    with pytest.raises(jbgs.InputError, match="cannot use a picture"):
        jbgs.fit(FRAMES, TwoMedians(), background=picture)
    monkeypatch.setattr(TwoMedians, "takes_background", True)
    monkeypatch.setattr(
        TwoMedians,
        "learn",
        lambda self, clip, context, learn=TwoMedians.learn: (
            seen.append(context.background) or learn(self, clip, context)
        ),
    )
    with pytest.raises(jbgs.InputError, match="is for frames of 16×10"):
        jbgs.fit(FRAMES, TwoMedians(), background=picture[:10])
    for given in (picture, np.full(picture.shape[:2], 200, np.uint16)):
        jbgs.fit(FRAMES.astype(np.uint16), TwoMedians(), background=given, levels=(0, 1000))
    jbgs.fit(FRAMES, TwoMedians(), background=picture / 255)
    np.testing.assert_array_equal(seen, [picture] * 3)
    for path in sorted(write_images(tmp_path / "pictures", [picture, picture + 1]).iterdir()):
        options = segment.TrainingOptions(background=jbgs.open_clip(path))
        assert run(tmp_path, options=options)["model_origin"] == "learnt"


def test_segment_refuses_keywords_that_it_would_ignore():
    model = jbgs.fit(FRAMES, TwoMedians())
    for method, keyword in ((model, "sensitivity"), (model, "background"), (TwoMedians(), "sensitivity")):
        with pytest.raises(TypeError, match=keyword):
            jbgs.segment(FRAMES, method, **{keyword: 2})
