import json
import tracemalloc

import numpy as np
import pytest
from support import f_measure, read_masks, snapshot

import jbgs
from jbgs import dfs
from jbgs.datasets.synthetic import photon_scene
from jbgs.jobs import poisson as poisson_job
from jbgs.jobs.lifecycle import run_job
from jbgs.runtime.monitor import Monitor

SCENE = photon_scene(600, (30, 40))
COUNTS = SCENE.counts.astype(np.uint16)


def test_the_command_writes_what_the_library_computes(command, tmp_path):
    np.save(tmp_path / "counts.npy", COUNTS)
    assert command("poisson", tmp_path / "counts.npy", "--out", tmp_path)[0] == 0
    state, expected = dfs.run(dfs.init((30, 40)), COUNTS)
    for name in ("background", "foreground", "background_weights", "foreground_weights"):
        written = np.load(tmp_path / f"{name}.npy")
        assert written.dtype == np.float32 and np.abs(written - getattr(expected, name)).mean() < 5e-3
    assert f_measure(read_masks(tmp_path / "masks") > 0, np.asarray(expected.mask)) > 0.995
    assert np.abs(jbgs.load_state(tmp_path / "state.safetensors").support - state.support).mean() < 0.5
    assert json.loads((tmp_path / "run.json").read_text())["gain"] == 1 and (tmp_path / "report.html").exists()
    assert "would replace" in command("poisson", tmp_path / "background.npy", "--out", tmp_path)[2]


def test_an_interrupted_run_resumes_to_the_same_files(tmp_path, monkeypatch):
    monkeypatch.setattr(poisson_job, "CHECKPOINT_SECONDS", 0)
    heard = []

    def run(name, listener=None):
        run_job(poisson_job.PoissonJob(jbgs.open_clip(COUNTS), tmp_path / name), Monitor(listener))
        return {name: data for name, data in snapshot(tmp_path / name).items() if name.endswith(("npy", "png"))}

    def interrupt(stage, done, total):
        if done > 300:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("resumed", interrupt)
    assert snapshot(tmp_path / "resumed") == {}
    assert run("resumed", lambda *news: heard.append(news)) == run("whole")
    assert next(done for stage, done, _ in heard if stage == "infer") == 256


@pytest.mark.parametrize("value", [np.nan, np.inf, -1, 1e30])
@pytest.mark.parametrize("frame", [7, 400])
def test_impossible_input_names_its_frame(value, frame, command, tmp_path):
    counts = SCENE.counts.copy()
    counts[frame - 1, 3, 3] = value
    np.save(tmp_path / "counts.npy", counts)
    status, _, error = command("poisson", tmp_path / "counts.npy", "--out", tmp_path / "out")
    assert status == 1 and f"counts.npy, frame {frame}:" in error and snapshot(tmp_path / "out") == {}


def test_memory_stays_flat_over_a_long_stream(tmp_path):
    def peak(repeats):
        clip = jbgs.open_clip(np.tile(COUNTS, (repeats, 1, 1)))
        tracemalloc.start()
        run_job(poisson_job.PoissonJob(clip, tmp_path / str(repeats), gain=1, offset=0), Monitor())
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    short, long = peak(2), peak(6)
    assert long - short < 0.25 * 4 * SCENE.counts.nbytes


def test_real_detector_units_become_counts(command, shared, tmp_path):
    assert command("poisson", shared / "photon/calcium_imaging.tif", "--out", tmp_path)[0] == 0
    assert 40 < json.loads((tmp_path / "run.json").read_text())["gain"] < 65
    assert 15 < np.load(tmp_path / "background.npy")[100:].mean() < 40
