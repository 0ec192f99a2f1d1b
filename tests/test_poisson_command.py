import json
import tracemalloc

import jax
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageSequence
from support import f_measure, read_masks, snapshot

import jbgs
from jbgs import dfs
from jbgs.datasets.synthetic import photon_scene
from jbgs.io import hyperstack
from jbgs.jobs import poisson as poisson_job
from jbgs.jobs import sweeps
from jbgs.jobs.lifecycle import run_job
from jbgs.ops.fusion import quick_compilation
from jbgs.report.photons import motion_name
from jbgs.runtime.monitor import Monitor

SCENE = photon_scene(600, (30, 40))
# The aeroplane fills a quarter of so small a frame, which is therefore seen without it first.
COUNTS = np.r_[np.random.default_rng(0).poisson(SCENE.backgrounds[:100]), SCENE.counts[100:]].astype(np.uint16)


def test_the_command_writes_what_the_library_computes(command, tmp_path):
    np.save(tmp_path / "counts.npy", COUNTS[:300])
    smooth = jax.jit(dfs.smooth, compiler_options=quick_compilation())
    state, expected = jax.device_get(smooth(dfs.init((30, 40)), COUNTS[:300]))
    status, said, _ = command("poisson", tmp_path / "counts.npy", "--out", tmp_path, "--tiff")
    assert status == 0 and "in photons, at gain 1 and offset 0" in said
    for name in ("background", "foreground", "background_weights", "foreground_weights"):
        written = np.load(tmp_path / f"{name}.npy")
        assert written.dtype == np.float32 and np.abs(written - getattr(expected, name)).mean() < 5e-3
    masks = read_masks(tmp_path / "masks")
    assert f_measure(masks > 0, expected.mask) > 0.995
    assert np.abs(jbgs.load_state(tmp_path / "state.safetensors").support - state.support).mean() < 0.5
    assert "would replace" in command("poisson", tmp_path / "background.npy", "--out", tmp_path)[2]

    background, foreground = (np.load(tmp_path / f"{name}.npy") for name in ("background", "foreground"))
    stacks = {"scene": background + foreground, "background": background, "foreground": foreground, "mask": masks}
    for name, frames in stacks.items():
        with Image.open(tmp_path / f"{name}.tif") as stack:
            assert stack.tag_v2[270].startswith("ImageJ=") and "frames=300" in stack.tag_v2[270]
            np.testing.assert_array_equal([np.array(page) for page in ImageSequence.Iterator(stack)], frames)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(x in page for x in ("Raw frame", "Denoised scene", "Maximum projection", "Activity", "2: up right, 1."))


def test_with_causal_no_frame_depends_on_later_ones(command, tmp_path):
    for count in (40, 300):
        np.save(tmp_path / "counts.npy", COUNTS[:count])
        options = "--causal", "--gain", 1, "--offset", 0
        assert command("poisson", tmp_path / "counts.npy", "--out", tmp_path / str(count), *options)[0] == 0
    short, long = (tifffile.imread(tmp_path / name / "scene.tif") for name in ("40", "300"))
    np.testing.assert_array_equal(short, long[:40])
    assert f_measure(read_masks(tmp_path / "300/masks")[150:] > 0, SCENE.masks[150:300]) > 0.9


def test_a_gain_in_doubt_is_not_called_photons_and_a_wrong_offset_is_refused(command, tmp_path):
    np.save(tmp_path / "flat.npy", 100 + 3 * np.random.default_rng(0).poisson(5, (40, 30, 40)))
    status, said, warning = command("poisson", tmp_path / "flat.npy", "--out", tmp_path / "out")
    assert status == 0 and "in photons" not in said and "cannot tell the gain" in warning
    assert "is uncertain" in (tmp_path / "out/report.html").read_text("utf-8")
    status, _, error = command("poisson", tmp_path / "flat.npy", "--out", tmp_path / "out", "--offset", 200)
    assert status == 1 and "above most of the data" in error


def test_a_stack_too_large_for_a_tiffs_pages_is_written_as_imagej_does(tmp_path, monkeypatch):
    monkeypatch.setattr(hyperstack, "_MOST_PAGED_BYTES", 1000)
    hyperstack.write_hyperstack(tmp_path / "a.tif", iter(COUNTS), COUNTS.shape, np.uint16, (0, 5), 20)
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert len(file.pages) == 1 and file.imagej_metadata["finterval"] == 0.05
        np.testing.assert_array_equal(file.asarray(), COUNTS)


@pytest.mark.parametrize(
    ("motion", "name"), [((0, 0), "still"), ((0, -4), "left, 4 px a frame"), ((0.3, 0.4), "down right, 0.5 px a frame")]
)
def test_experts_are_named_by_their_motion(motion, name):
    assert motion_name(*motion) == name


@pytest.mark.parametrize(("stage", "resumed_at"), [("infer", 256), ("smooth", 88)])
def test_an_interrupted_run_resumes_to_the_same_files(stage, resumed_at, tmp_path, monkeypatch):
    monkeypatch.setattr(sweeps, "CHECKPOINT_SECONDS", 0)
    heard = []

    def run(name, listener=None):
        run_job(poisson_job.PoissonJob(jbgs.open_clip(COUNTS), tmp_path / name), Monitor(listener))
        return {name: data for name, data in snapshot(tmp_path / name).items() if name.endswith(("npy", "png", "tif"))}

    def interrupt(now, done, total):
        if now == stage and done > 300:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("resumed", interrupt)
    assert snapshot(tmp_path / "resumed") == {}
    assert run("resumed", lambda *news: heard.append(news)) == run("whole")
    assert next(done for now, done, _ in heard if now == stage) == resumed_at


@pytest.mark.parametrize("value", [np.nan, np.inf, -1, 1e30])
@pytest.mark.parametrize("frame", [7, 400])
def test_impossible_input_names_its_frame(value, frame, command, tmp_path):
    counts = SCENE.counts.copy()
    counts[frame - 1, 3, 3] = value
    np.save(tmp_path / "counts.npy", counts)
    status, _, error = command("poisson", tmp_path / "counts.npy", "--out", tmp_path / "out")
    assert status == 1 and f"counts.npy, frame {frame}:" in error and snapshot(tmp_path / "out") == {}


@pytest.mark.slow
def test_memory_stays_flat_over_a_long_stream(tmp_path):
    def peak(repeats):
        clip = jbgs.open_clip(np.tile(COUNTS, (repeats, 1, 1)))
        tracemalloc.start()
        run_job(poisson_job.PoissonJob(clip, tmp_path / str(repeats), gain=1, offset=0), Monitor())
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    short, long = peak(2), peak(4)
    assert long - short < 0.25 * 2 * SCENE.counts.nbytes


def test_real_detector_units_become_counts_and_an_early_transient_is_foreground(command, shared, tmp_path):
    assert command("poisson", shared / "photon/calcium_imaging.tif", "--out", tmp_path)[0] == 0
    assert 42 < json.loads((tmp_path / "run.json").read_text())["gain"] < 50
    background, foreground = (np.load(tmp_path / f"{name}.npy") for name in ("background", "foreground"))
    assert 25 < background.mean() < 40
    assert foreground[25, 0, -1] > background[25, 0, -1] and read_masks(tmp_path / "masks")[25, 0, -1]
