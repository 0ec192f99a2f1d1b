"""Checks the shapes and types in jaxtyping annotations. `conftest.py` applies it to the pure packages.

Only arrays are checked, since under `jit` a field that is annotated `float` holds a tracer. NumPy's arrays count as
JAX's. The checks run while a function is traced, so compiled code is as quick as without them.
"""

import ast
import functools
import inspect
import sys
import typing
from importlib.machinery import PathFinder, SourceFileLoader

import jaxtyping

PURE = [f"jbgs.{name}" for name in ("aene", "dfs", "fast", "method", "metrics", "model", "ops", "train")]


@functools.cache
def _any_array(hint):
    return hint.dtype[typing.Any, hint.dim_str]


def _fits(value, hint):
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Union:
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


class _Checking(SourceFileLoader):
    """Decorates each function and class as it loads. jaxtyping's own import hook fails on Python 3.15."""

    @classmethod
    def find_spec(cls, name, path, target=None):
        if ".".join(name.split(".")[:2]) not in PURE or not (spec := PathFinder.find_spec(name, path)):
            return None
        spec.loader = cls(name, spec.origin)
        return spec

    def exec_module(self, module):
        tree = ast.parse(self.get_source(self.name))
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                # Beneath `jit` and the like, but above `dataclass`.
                place = len(node.decorator_list) if isinstance(node, ast.FunctionDef) else 0
                node.decorator_list.insert(place, ast.copy_location(ast.Name("__checked__", ast.Load()), node))
        module.__checked__ = jaxtyping.jaxtyped(typechecker=checked)
        exec(compile(tree, self.path, "exec"), vars(module))


def install():
    sys.meta_path.insert(0, _Checking)
