"""The host's side of training: feeding the device, the complexity test and checkpoints."""

import contextlib
import dataclasses
import functools
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding

from jbgs.aene import train
from jbgs.aene.complexity import background_variation
from jbgs.aene.model import Model, init_params, objective, reconstruct
from jbgs.aene.recipes import Recipe, settled
from jbgs.errors import TrainingError
from jbgs.io.clip import Clip
from jbgs.io.levels import Levels, find_levels
from jbgs.io.models import Checkpoint, load_checkpoint, save_checkpoint
from jbgs.io.store import FrameStore
from jbgs.pipeline import devices
from jbgs.pipeline.batches import batch_numbers
from jbgs.pipeline.frames import training_frames
from jbgs.pipeline.monitor import Monitor
from jbgs.pipeline.overlap import batched, read_ahead

CHECKPOINT_SECONDS = 30.0
_run = jax.jit(train.run, static_argnames=("micro_batch", "mesh"), donate_argnums=0)
_reconstruct = jax.jit(reconstruct)


@jax.jit(static_argnums=2)
def _start(seed: int, recipe: Recipe, size: tuple[int, int]) -> train.TrainState:
    return train.init(init_params(jax.random.key(seed), recipe, *size))


@dataclasses.dataclass(frozen=True)
class TrainingOptions:
    seed: int = 0
    is_complex: bool | None = None
    """States the answer of the recipe's complexity test."""
    levels: Levels | None = None
    """The stored values of black and white; by default, found from the frames."""
    mesh: Mesh | None = None
    """Devices that share each batch."""
    micro_batch: int | None = None
    """The most frames to differentiate at once; by default, what suits the device."""


@dataclasses.dataclass
class _Trainer:
    store: FrameStore
    options: TrainingOptions
    monitor: Monitor
    save: Callable[[Checkpoint], None]

    def start(self, model: Model) -> Checkpoint:
        with self.monitor.stage("compile"):
            state = _start(self.options.seed, model.recipe, model.size)
        return Checkpoint(dataclasses.replace(model, params=state.params), np.zeros(0, np.float32), state.moments)

    def _place(self, tree: Any) -> Any:
        if (mesh := self.options.mesh) is None:
            return jax.device_put(tree)
        everywhere = NamedSharding(mesh, jax.P())
        return jax.tree.map(lambda x: jax.make_array_from_process_local_data(everywhere, np.asarray(x)), tree)

    def _feed(self, recipe: Recipe, steps: range, per_call: int) -> Iterator[tuple[jax.Array, np.ndarray]]:
        """For each call: frames on the device, and the batches as positions in them."""
        shards = self.options.mesh.size if self.options.mesh else 1
        batch_size = math.ceil(min(recipe.training.batch_size, len(self.store)) / shards) * shards
        calls = (steps[i : i + per_call] for i in range(0, len(steps), per_call))
        batches = (batch_numbers(self.options.seed, call, len(self.store), batch_size) for call in calls)
        if devices.fits_on_device(self.store.nbytes):
            # In pieces, so that the host never holds them all.
            pieces = batched(range(len(self.store)), max((256 << 20) // self.store.frame_bytes, 1))
            frames = jax.numpy.concatenate([self._place(self.store.take(piece)) for piece in pieces])
            yield from ((frames, numbers) for numbers in batches)
        else:
            in_order = np.arange(per_call * batch_size, dtype=np.int32).reshape(per_call, batch_size)
            gathered = read_ahead(self.store.take(numbers.ravel()) for numbers in batches)
            yield from ((self._place(frames), in_order) for frames in gathered)

    def advance(self, checkpoint: Checkpoint, stop: int) -> Checkpoint:
        """Train until `stop` steps are done."""
        model, recipe, losses = checkpoint.model, checkpoint.model.recipe, checkpoint.losses.tolist()
        if len(losses) >= stop:
            return checkpoint
        batch_bytes = recipe.training.batch_size * self.store.frame_bytes
        # One length for all calls compiles once, and keeps a resumed run on the same program.
        limit = min((40 << 20 if devices.on_cpu() else 400 << 20) // batch_bytes, 50)
        per_call = train.largest_divisor(math.gcd(recipe.training.steps, probe_steps(recipe)), limit)
        options = {
            "micro_batch": self.options.micro_batch or devices.micro_batch(recipe, self.store.frame_shape),
            "mesh": self.options.mesh,
        }
        state = self._place(train.TrainState(jax.numpy.int32(len(losses)), model.params, checkpoint.moments))
        program, saved = None, time.monotonic()

        def snapshot() -> Checkpoint:
            params, moments = jax.tree.map(np.array, (state.params, state.moments))
            return Checkpoint(dataclasses.replace(model, params=params), np.array(losses, np.float32), moments)

        with self.monitor.stage("train", recipe.training.steps, len(losses)) as report:
            for frames, batches in self._feed(recipe, range(len(losses), stop), per_call):
                arguments = frames, batches, objective(recipe), recipe.training
                if program is None:
                    with self.monitor.stage("compile"):
                        program = _run.lower(state, *arguments, **options).compile()
                state, new = program(state, *arguments)
                losses += np.asarray(new).tolist()
                _check_finite(losses[-per_call:], len(losses))
                report(len(losses))
                if time.monotonic() - saved > CHECKPOINT_SECONDS:
                    self.save(snapshot())
                    saved = time.monotonic()
        checkpoint = snapshot()
        _check_finite([x.sum() for x in jax.tree.leaves(checkpoint.model.params)], len(losses))
        return checkpoint

    def variation(self, model: Model, count: int) -> float:
        """m̄ of equation 12, from `count` frames. Large frames are sampled on a coarser grid of pixels."""
        numbers = np.random.default_rng(self.options.seed).permutation(len(self.store))[:count]
        stride = math.ceil(math.sqrt(math.prod(model.size) / 25_000))
        size = train.largest_divisor(len(numbers), devices.micro_batch(model.recipe, model.size))
        params = jax.device_put(model.params)
        with self.monitor.stage("complexity test"):
            outputs = (_reconstruct(model.recipe, params, self.store.take(part)) for part in batched(numbers, size))
            backgrounds = np.concatenate([np.asarray(x)[:, ::stride, ::stride, :3].copy() for x in outputs])
            return float(jax.jit(background_variation)(backgrounds, model.recipe.loss.soft_threshold))


def _check_finite(values: list[float], step: int) -> None:
    if not np.isfinite(values).all():
        raise TrainingError(
            f"Training diverged to NaN by step {step}; try --precision float32, or a lower learning rate"
        )


def probe_steps(recipe: Recipe) -> int:
    """The steps before the complexity test, or all of them."""
    return round(recipe.training.steps * recipe.complexity.after) if recipe.complexity else recipe.training.steps


def train_model(
    clip: Clip, recipe: Recipe, options: TrainingOptions, monitor: Monitor, path: Path | None = None
) -> Checkpoint:
    """Train to the end. `path` is a checkpoint of this same clip and settings, to resume from and to save to."""
    checkpoint = load_checkpoint(path) if path and path.exists() else None
    if checkpoint and checkpoint.moments is None:
        return checkpoint
    save = functools.partial(save_checkpoint, path) if path else lambda _: None
    with monitor.stage("decode"):
        levels = options.levels or find_levels(clip)
    store, scene = training_frames(clip, recipe, levels, monitor, path and path.parent)
    with contextlib.closing(store):
        trainer = _Trainer(store, options, monitor, save)
        if options.is_complex is not None:
            recipe = settled(recipe, options.is_complex, len(store))
        untrained = Model(recipe, {}, clip.size, (clip.first.dtype.name, *levels), scene)
        checkpoint = checkpoint or trainer.start(untrained)
        recipe = checkpoint.model.recipe
        if test := recipe.complexity:
            checkpoint = trainer.advance(checkpoint, probe_steps(recipe))
            if trainer.variation(checkpoint.model, test.frames) > test.threshold:
                checkpoint = trainer.start(dataclasses.replace(untrained, recipe=settled(recipe, True, len(store))))
        checkpoint = trainer.advance(checkpoint, checkpoint.model.recipe.training.steps)
    checkpoint = checkpoint._replace(moments=None)
    save(checkpoint)
    return checkpoint
