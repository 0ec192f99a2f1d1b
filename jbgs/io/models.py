"""Model files and training checkpoints."""

from typing import Any, NamedTuple

import jax
import numpy as np
from flax.traverse_util import unflatten_dict
from jaxtyping import Float

from jbgs.errors import InputError
from jbgs.io.archive import Arrays, FilePath, open_archive, save_archive
from jbgs.method import Method
from jbgs.model import Model
from jbgs.recipes import RECIPES
from jbgs.settings import from_json, to_json

_MODEL, _CHECKPOINT = "jbgs model", "jbgs checkpoint"
_MOMENTS = "moments/"


def _header(model: Model) -> dict[str, Any]:
    return {"recipe": to_json(model.recipe), "size": model.size, "levels": model.levels}


def _tree(model: Model) -> dict[str, Any]:
    for path, _ in jax.tree.leaves_with_path(model.params):
        names = [key.key if isinstance(key, jax.tree_util.DictKey) else None for key in path]
        if not all(isinstance(name, str) and "/" not in name for name in names):
            where = jax.tree_util.keystr(path)
            raise TypeError(f"Only nested dicts, whose keys are text without '/', can be saved; see params{where}.")
    return {"params": model.params}


def _model(path: FilePath, arrays: Arrays, header: dict[str, Any], like: Method | None = None) -> Model:
    tree = unflatten_dict({name: x for name, x in arrays.items() if not name.startswith(_MOMENTS)}, sep="/")
    try:
        if header["format_version"] == 1:
            recipe, params = next(filter(None, (x.from_version_1(header["recipe"], tree) for x in RECIPES.values())))
        else:
            recipe, params = from_json(header["recipe"], like), tree.get("params", {})
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return Model(recipe, params, tuple(header["size"]), tuple(header["levels"]))


def save_model(path: FilePath, model: Model) -> None:
    """Write a model with all its settings as safetensors. Of functions and modules of your own, only names are kept."""
    save_archive(path, _MODEL, _tree(model), _header(model))


def load_model(path: FilePath) -> Model:
    """Read a model of any format version so far. A damaged file, or one of another kind, raises `InputError`."""
    with open_archive(path, _MODEL) as (arrays, header):
        return _model(path, arrays, header)


class Checkpoint(NamedTuple):
    model: Model
    losses: Float[np.ndarray, " step"]
    """One for each step so far."""
    moments: Arrays | None
    """The optimiser's state by name, or None once learning has finished."""


def save_checkpoint(path: FilePath, checkpoint: Checkpoint) -> None:
    model, losses, moments = checkpoint
    header = _header(model) | {"finished": moments is None}
    save_archive(path, _CHECKPOINT, _tree(model) | {"losses": losses, "moments": moments}, header)


def load_checkpoint(path: FilePath, like: Method | None = None) -> Checkpoint:
    """Read a checkpoint. Code of the user's own is taken from the recipe `like`."""
    with open_archive(path, _CHECKPOINT) as (arrays, header):
        moments = {name.removeprefix(_MOMENTS): x for name, x in arrays.items() if name.startswith(_MOMENTS)}
        finished = not moments if header["format_version"] == 1 else header["finished"]
        return Checkpoint(_model(path, arrays, header, like), arrays["losses"], None if finished else moments)
