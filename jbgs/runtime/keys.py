"""Keys that change whenever a stored model or result would, so that none is used after it has gone stale."""

import functools
import hashlib
import inspect
import json
import types
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jbgs.settings import own_code, to_json


@functools.cache
def _source(code: Any) -> bytes:
    """A hash of the files that define `code`. It is cached, since a later edit does not change what runs."""
    try:
        path = Path(inspect.getfile(code))
        is_package = isinstance(code, types.ModuleType) and path.name == "__init__.py"
        files = [p for p in sorted(path.parent.rglob("[!.]*")) if _is_source(p)] if is_package else [path]
        return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).digest()
    except (OSError, TypeError):
        # Code that was typed in has no file, and so its results hold for this process only.
        return uuid.uuid4().bytes


def _is_source(path: Path) -> bool:
    return path.is_file() and path.parent.name != "__pycache__" and not path.name.endswith("~")


def _bytes(part: Any) -> Iterator[bytes]:
    if isinstance(part, list):
        yield b"[%d]" % len(part)
        for item in part:
            yield from _bytes(item)
    elif isinstance(part, jax.stages.Lowered):
        # The text has the constants that the program closes over, but no file names or line numbers.
        yield part.as_text().encode()
    elif isinstance(part, np.ndarray | jax.Array):
        yield f"{part.dtype}{part.shape}".encode() + np.asarray(part).tobytes()
    elif isinstance(part, types.ModuleType | type | types.FunctionType):
        yield _source(part)
    else:
        yield json.dumps(to_json(part), sort_keys=True).encode()
        for code in own_code(part):
            code = code.func if isinstance(code, functools.partial) else code
            yield _source(code if isinstance(code, type | types.FunctionType) else type(code))


def digest(*parts: Any) -> str:
    """A name for settings, numbers, text, arrays, lowered programs, lists of these, and code by its source files."""
    total = hashlib.sha256()
    for piece in _bytes(list(parts)):
        total.update(b"%d:" % len(piece))
        total.update(piece)
    return total.hexdigest()[:32]
