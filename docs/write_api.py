"""Writes docs/api.md from the docstrings. Run it after changing a public name, a setting or a docstring."""

import ast
import dataclasses
import functools
import importlib
import inspect
import itertools
import re
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jbgs
from jbgs.recipes import RECIPES

PAGE = Path(__file__).with_name("api.md")
MISSING = "**No docstring.**"
_INTRODUCTION = """# API reference

This page is made from the docstrings by `python docs/write_api.py`. The [Python guide](python.md) and
[Research with jbgs](research.md) have examples. The first part lists every setting by the path that `--set` and
`jbgs.override` take, and the second lists every public name.
"""


def _documented(body: list[ast.stmt]) -> dict[str, str]:
    """Each name that is assigned or annotated in `body`, with the string that follows it."""
    found = {}
    for node, after in itertools.zip_longest(body, body[1:]):
        target = node.target if isinstance(node, ast.AnnAssign) else getattr(node, "targets", [None])[0]
        if isinstance(target, ast.Name):
            text = after.value.value if isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant) else None
            found[target.id] = " ".join(text.split()) if isinstance(text, str) else MISSING
    return found


@functools.cache
def _tree(module: str) -> ast.Module:
    return ast.parse(inspect.getsource(importlib.import_module(module)))


def _definition(cls: type) -> ast.ClassDef:
    return next(x for x in _tree(cls.__module__).body if isinstance(x, ast.ClassDef) and x.name == cls.__name__)


def _fields(cls: type) -> dict[str, str]:
    bases = [base for base in cls.__mro__[::-1] if base.__module__.startswith("jbgs")]
    return {name: text for base in bases for name, text in _documented(_definition(base).body).items()}


def _short(value: Any) -> str:
    text = f"{value:.4g}" if isinstance(value, float) else repr(value)
    return text if len(text) <= 24 else "…"


def _setting_rows(value: Any, above: str = "") -> Iterator[str]:
    for field in dataclasses.fields(value):
        inner, text = getattr(value, field.name), _fields(type(value))[field.name].replace("|", r"\|")
        is_group = hasattr(inner, "_tag")
        yield f"| `{above}{field.name}` | {'' if is_group else f'`{_short(inner)}`'} | {text} |"
        if is_group:
            yield from _setting_rows(inner, f"{above}{field.name}.")


def _signature(function: Any) -> str:
    parameters = inspect.signature(function).parameters.values()
    shown = (
        x.replace(annotation=x.empty, default=x.default if x.default is x.empty else _Text(_short(x.default)))
        for x in parameters
        if x.name != "self"
    )
    return str(inspect.Signature(list(shown)))


class _Text(str):
    __repr__ = str.__str__


def _prose(docstring: str | None) -> str:
    """A docstring as Markdown: its arguments become a list."""
    text = inspect.cleandoc(docstring or MISSING).replace("\nReturns:\n    ", "\nReturns: ")
    text, _, arguments = text.partition("\nArgs:\n")
    arguments = re.sub(r"^    (\w+):", r"- `\1`:", arguments, flags=re.MULTILINE).replace("\n        ", "\n  ")
    return f"{text}\n{arguments}".strip()


def _class(name: str, cls: type) -> Iterator[str]:
    definition = _definition(cls)
    has_init = any(getattr(node, "name", None) == "__init__" for node in definition.body)
    yield f"### `{name}{_signature(cls) if has_init else ''}`"
    yield _prose(ast.get_docstring(definition))
    if cls in _described_settings():
        yield "Its fields are among the [settings](#settings)."
        return
    members = [f"- `{field}`: {text}" for field, text in _fields(cls).items() if not field.startswith("_")]
    for node in definition.body:
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_") and node.name != "setup":
            member = inspect.getattr_static(cls, node.name)
            call = _signature(member) if inspect.isfunction(member) else ""
            members.append(f"- `{node.name}{call}`: {' '.join((ast.get_docstring(node) or MISSING).split())}")
    if members:
        yield "\n".join(members)


def _recipes() -> dict[str, Any]:
    forms = {"`dfs.Adaptive()` and `jbgs poisson`": jbgs.dfs.Adaptive(), "`dfs.Published()`": jbgs.dfs.Published()}
    return {f"The recipe `{name}`": recipe for name, recipe in RECIPES.items()} | forms


def _described_settings(*values: Any) -> set[type]:
    groups = [value for value in values or _recipes().values() if hasattr(value, "_tag")]
    return {type(x) for x in groups}.union(*(_described_settings(*vars(x).values()) for x in groups))


def _entries(module: types.ModuleType) -> Iterator[str]:
    own = [n for n, x in vars(module).items() if getattr(x, "__module__", None) == module.__name__ and n[0] != "_"]
    values = {name: getattr(module, name) for name in sorted(getattr(module, "__all__", own), key=str.casefold)}
    yield f"## `{module.__name__}`"
    yield _prose(module.__doc__)
    for name, value in values.items():
        if inspect.isclass(value) and value.__module__.startswith("jbgs"):
            yield from _class(name, value)
        elif inspect.isfunction(inspect.unwrap(value)):
            yield from (f"### `{name}{_signature(value)}`", _prose(value.__doc__))
        elif not inspect.ismodule(value):
            homes = module.__name__, type(value).__module__, *(x.__module__ for x in values.values() if callable(x))
            texts = (_documented(_tree(home).body).get(name) for home in homes if home.startswith("jbgs"))
            yield from (f"### `{name}`", next(filter(None, texts), MISSING))
    for value in filter(inspect.ismodule, values.values()):
        yield from _entries(value)


def page() -> str:
    """The text of docs/api.md."""
    parts = [_INTRODUCTION.strip(), "## Settings"]
    for title, recipe in _recipes().items():
        parts += (
            f"### {title}",
            "\n".join(["| Path | Default | Meaning |", "| --- | --- | --- |", *_setting_rows(recipe)]),
        )
    return "\n\n".join([*parts, *_entries(jbgs)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
