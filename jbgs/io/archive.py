"""The safetensors container of models, checkpoints and DFS states. Loading one runs no code."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors
import safetensors.numpy

from jbgs.errors import InputError
from jbgs.io.parts import reading
from jbgs.io.workspace import write_atomically

FORMAT_VERSION = 2
FilePath = str | os.PathLike[str]
Arrays = dict[str, np.ndarray]


def _name(path: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")


def named_arrays(tree: Any) -> Arrays:
    """The arrays of a pytree, each named by its path."""
    return {_name(key): np.asarray(x, order="C") for key, x in jax.tree.leaves_with_path(tree)}


def _checksum(arrays: Arrays, header: str) -> str:
    total = hashlib.sha256(header.encode())
    for name in sorted(arrays):
        total.update(arrays[name].tobytes())
    return total.hexdigest()


def save_archive(path: FilePath, kind: str, tree: Any, header: dict[str, Any]) -> None:
    """Write the arrays of `tree`, each named by its path, and a JSON header."""
    arrays = named_arrays(tree)
    text = json.dumps(header, default=lambda x: np.asarray(x).tolist())
    metadata = {
        "kind": kind,
        "format_version": str(FORMAT_VERSION),
        "header": text,
        "sha256": _checksum(arrays, text),
    }
    write_atomically(Path(path), safetensors.numpy.save(arrays, metadata))


@contextlib.contextmanager
def open_archive(path: FilePath, kind: str) -> Iterator[tuple[Arrays, dict[str, Any]]]:
    """The arrays, and the header with its `format_version`. An error in interpreting them names the file."""
    with reading(path):
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("kind") != kind:
                raise InputError(f"{path}: is not a {kind}")
            if int(metadata["format_version"]) > FORMAT_VERSION:
                raise InputError(f"{path}: has format version {metadata['format_version']}; upgrade jbgs")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if _checksum(arrays, metadata["header"]) != metadata["sha256"]:
            raise InputError(f"{path}: is damaged: its checksum does not match")
        yield arrays, json.loads(metadata["header"]) | {"format_version": int(metadata["format_version"])}


def fill[T](template: T, arrays: Arrays) -> T:
    """The tree `template` with each leaf replaced by the stored array of its name."""
    return jax.tree.map_with_path(lambda key, _: arrays[_name(key)], template)
