"""Model files and training checkpoints."""

from typing import Any, NamedTuple

import jax
import numpy as np
from flax.traverse_util import unflatten_dict
from jaxtyping import Float

from jbgs.aene import train
from jbgs.aene.fast.registration import Features
from jbgs.aene.fast.scene import Scene
from jbgs.aene.model import Model
from jbgs.io.archive import Arrays, FilePath, fill, open_archive, save_archive
from jbgs.ops.settings import from_json, to_json

_MODEL, _CHECKPOINT = "jbgs model", "jbgs checkpoint"


def _header(model: Model) -> dict[str, Any]:
    return {"recipe": to_json(model.recipe), "size": model.size, "levels": model.levels}


def _tree(model: Model) -> dict[str, Any]:
    return {"params": model.params, "scene": model.scene}


def _model(arrays: Arrays, header: dict[str, Any]) -> Model:
    tree = unflatten_dict(arrays, sep="/")
    recipe, size, levels = (from_json(header[name]) for name in ("recipe", "size", "levels"))
    if (scene := tree.get("scene")) is not None:
        scene = Scene(scene["plates"], Features(**scene["views"]) if "views" in scene else None)
    return Model(recipe, tree["params"], size, levels, scene)


def save_model(path: FilePath, model: Model) -> None:
    """Write a model and its settings as safetensors."""
    save_archive(path, _MODEL, _tree(model), _header(model))


def load_model(path: FilePath) -> Model:
    """Read a model. A damaged file, or one of another kind, raises `InputError`."""
    with open_archive(path, _MODEL) as (arrays, header):
        return _model(arrays, header)


class Checkpoint(NamedTuple):
    model: Model
    losses: Float[np.ndarray, " step"]
    """One for each step so far."""
    moments: Any
    """Adam's; None once training has finished."""


def save_checkpoint(path: FilePath, checkpoint: Checkpoint) -> None:
    model, losses, moments = checkpoint
    save_archive(path, _CHECKPOINT, _tree(model) | {"losses": losses, "moments": moments}, _header(model))


def load_checkpoint(path: FilePath) -> Checkpoint:
    with open_archive(path, _CHECKPOINT) as (arrays, header):
        model, moments = _model(arrays, header), None
        if "moments/count" in arrays:
            moments = fill({"moments": jax.eval_shape(train.init, model.params).moments}, arrays)["moments"]
        return Checkpoint(model, arrays["losses"], moments)
