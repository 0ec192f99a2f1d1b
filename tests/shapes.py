"""Checks the shapes and types in jaxtyping annotations. `conftest.py` applies it to the pure packages.

Only arrays are checked, since under `jit` a field that is annotated `float` holds a tracer. NumPy's arrays count as
JAX's. The checks run while a function is traced, so compiled code is as quick as without them.
"""

import functools
import inspect
import types
import typing

import jaxtyping

PURE = [f"jbgs.{name}" for name in ("aene", "dfs", "fast", "method", "metrics", "model", "ops", "train")]


@functools.cache
def _any_array(hint):
    return hint.dtype[typing.Any, hint.dim_str]


def _fits(value, hint):
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        arrays = [part for part in parts if hasattr(part, "dim_str")]
        return not arrays or any(_fits(value, part) for part in arrays)
    if origin in (tuple, list) and isinstance(value, origin):
        hints = parts[:1] * len(value) if origin is list or parts[-1] is ... else parts
        return len(hints) == len(value) and all(map(_fits, value, hints))
    return not (hasattr(hint, "dim_str") and hasattr(value, "shape")) or isinstance(value, _any_array(hint))


def checked(function):
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*arguments, **keywords):
        for name, value in signature.bind(*arguments, **keywords).arguments.items():
            if not _fits(value, signature.parameters[name].annotation):
                raise TypeError(f"{name} is not {signature.parameters[name].annotation}")
        result = function(*arguments, **keywords)
        if not _fits(result, signature.return_annotation):
            raise TypeError(f"the result is not {signature.return_annotation}")
        return result

    return call


def install():
    jaxtyping.install_import_hook(PURE, "shapes.checked")
