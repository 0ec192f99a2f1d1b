"""How the files in this folder were made. It runs with jbgs at commit 8cbecaf only, and they are never made again."""

import contextlib
from pathlib import Path

import numpy as np
from jbgs.pipeline import training
from jbgs.pipeline.monitor import Monitor

import jbgs
from jbgs import dfs
from jbgs.datasets.synthetic import landscape, photon_scene, street

HERE = Path(__file__).parent


def write_fast(name, frames, truth):
    model = jbgs.fit(frames, jbgs.override(jbgs.FAST, {"decision.sensitivity": 1.05, "survey.pixels": 100_000}))
    jbgs.save_model(HERE / f"{name}.safetensors", model)
    masks = jbgs.segment(frames, model).masks
    f_measure = 2 * np.sum(masks & truth) / (masks.sum() + truth.sum())
    np.savez_compressed(HERE / f"{name}.npz", frames=frames, truth=truth, masks=masks, f_measure=f_measure)


def pan():
    rng = np.random.default_rng(0)
    world = np.stack([40 + 170 * landscape((64, 144), seed) for seed in (3, 4, 5)], axis=-1)
    frames = np.stack([world[top : top + 48, 2 * i : 2 * i + 64] for i, top in enumerate(rng.integers(0, 4, 40))])
    truth = np.zeros(frames.shape[:3], bool)
    for i, mask in enumerate(truth):
        mask[8 + i % 3 * 8 :][:12, 25:35] = True
    frames[truth] = 235, 40, 30
    return (frames + rng.normal(0, 1.5, frames.shape)).clip(0, 255).astype(np.uint8), truth


def write_paper():
    frames = np.stack([frame for frame, _ in street(8, (12, 15))])
    recipe = jbgs.override(jbgs.with_steps(jbgs.PAPER, 250), {"loss.beta": 5.0, "decision.cleanup": 0.0})
    clip, options = jbgs.open_clip(frames), training.TrainingOptions(seed=1)

    def interrupt(stage, done, total):
        if stage == "train" and done > 200:
            raise KeyboardInterrupt

    training.CHECKPOINT_SECONDS = 0
    with contextlib.suppress(KeyboardInterrupt):
        training.train_model(clip, recipe, options, Monitor(interrupt), HERE / "checkpoint.safetensors")
    finished = training.train_model(clip, recipe, options, Monitor())
    jbgs.save_model(HERE / "paper.safetensors", finished.model)
    result = jbgs.segment(frames, finished.model)
    np.savez_compressed(HERE / "paper.npz", frames=frames, losses=finished.losses, **result._asdict())


def write_dfs(name, config):
    counts = photon_scene(40, (48, 64)).counts[:, :24, :32]
    state, _ = dfs.run(dfs.init(counts.shape[1:], config), counts[:36], config)
    jbgs.save_state(HERE / f"{name}.safetensors", state)
    np.savez_compressed(HERE / f"{name}.npz", counts=counts[36:], **dfs.run(state, counts[36:], config)[1]._asdict())


if __name__ == "__main__":
    write_dfs("adaptive", dfs.Adaptive())
    write_dfs("published", dfs.Published())
    write_paper()
    write_fast("fast_still", *map(np.stack, zip(*street(40, (48, 64)), strict=True)))
    write_fast("fast_moving", *pan())
