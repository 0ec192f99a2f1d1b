"""Settings as pytrees: fields that change shapes are static, and the others can be traced and vmapped.

A field's annotation says which values it takes. Values are checked when they are changed or read from a file.
"""

import dataclasses
import json
import math
import re
import types
from collections.abc import Callable, Iterable, Iterator
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    NoReturn,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
    overload,
)

import jax
import numpy as np

from jbgs.errors import InputError

__all__ = ["Count", "NotNegative", "Positive", "Share", "Within", "settings", "static"]

_CLASSES: dict[str, type] = {}
_PLAIN = bool, int, float, str, tuple, types.NoneType
_CODE = "code"


class Within(NamedTuple):
    """The range of a number, for `Annotated[float, Within(0, 1)]`. Both ends are allowed."""

    low: float
    """The least value."""
    high: float = math.inf
    """The greatest value."""


Count = Annotated[int, Within(1)]
"""The annotation of a whole number from 1 up."""
Positive = Annotated[float, Within(1e-30)]
"""The annotation of a number above 0."""
NotNegative = Annotated[float, Within(0)]
"""The annotation of a number from 0 up."""
Share = Annotated[float, Within(0, 1)]
"""The annotation of a number from 0 to 1."""


def static(*, default: Any = dataclasses.MISSING) -> Any:
    """Mark a field whose change needs a new compilation."""
    return dataclasses.field(default=default, metadata={"static": True})


@overload
def settings[T](cls: type[T], /) -> type[T]: ...
@overload
def settings[T](*, tag: str) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(static,))
def settings(cls: Any = None, /, *, tag: str | None = None) -> Any:
    """Make a class a frozen dataclass and a pytree.

    Files name the class by its `tag`, so that it can be renamed or moved. The default is its module and name.
    """

    def register(cls: Any) -> Any:
        cls._tag = tag or _full_name(cls)
        if _full_name(_CLASSES.get(cls._tag, cls)) != _full_name(cls):
            raise ValueError(f"The tag {cls._tag!r} is taken by {_full_name(_CLASSES[cls._tag])}.")
        if not hasattr(cls, "__post_init__"):
            cls.__post_init__ = _check_choices
        _CLASSES[cls._tag] = cls
        return jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True)(cls))

    return register if cls is None else register(cls)


def _full_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def _is_settings(value: Any) -> bool:
    return hasattr(type(value), "_tag")


def _hints(value: Any) -> dict[str, Any]:
    return {field.name: field.type for field in dataclasses.fields(value)} if dataclasses.is_dataclass(value) else {}


def _check_choices(value: Any) -> None:
    # Numbers are left out here, since JAX also builds settings from tracers and placeholders.
    for name, hint in _hints(value).items():
        if get_origin(hint) is Literal:
            _checked(getattr(value, name), hint, name)


def _wanted(hint: Any) -> str:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Literal:
        return f"one of {', '.join(map(str, parts))}"
    if origin in (Union, types.UnionType):
        return " or ".join(dict.fromkeys(map(_wanted, parts)))
    if origin is Annotated:
        low, high = parts[1]
        return f"{_wanted(parts[0])} from {low:g}" + (f" to {high:g}" if high < math.inf else " up")
    if origin is tuple:
        return f"a list, each item being {_wanted(parts[0])}"
    if hasattr(hint, "_tag"):
        return f"a group of settings ({', '.join(_hints(hint))})"
    names = {bool: "true or false", int: "a whole number", float: "a finite number", str: "text", type(None): "none"}
    return names.get(hint, "an object given in Python")


def _converted(value: Any, hint: Any) -> Any:
    """`value` in the type of `hint`, or `NotImplemented` if it has none."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (Union, types.UnionType):
        return next((x for part in parts if (x := _converted(value, part)) is not NotImplemented), NotImplemented)
    if origin is Annotated:
        value = _converted(value, parts[0])
        fits = type(value) not in (int, float) or parts[1].low <= value <= parts[1].high
    elif origin is Literal:
        fits = type(value) in _PLAIN and value in parts
    elif origin is tuple and isinstance(value, tuple | list):
        hints = parts[:1] * len(value) if parts[-1] is ... else parts
        items = tuple(map(_converted, value, hints))
        value, fits = items, len(hints) == len(value) and not any(item is NotImplemented for item in items)
    elif hint in (int, float) and isinstance(value, int | float | np.number) and not isinstance(value, bool):
        fits = math.isfinite(value) and (hint is float or value == int(value))
        value = hint(value) if fits else value
    elif hint in (bool, int, float) and hasattr(value, "shape"):
        fits = True
    elif hint in _PLAIN or hasattr(hint, "_tag"):
        fits = isinstance(value, hint)
    else:
        # Functions and other objects cannot be checked here, but text and numbers are none of these.
        fits = hint is Any or isinstance(hint, str) or not (origin is tuple or type(value) in (*_PLAIN, list))
    return value if fits else NotImplemented


def _checked(value: Any, hint: Any, path: str) -> Any:
    if (converted := _converted(value, hint)) is NotImplemented:
        raise InputError(f"{path}: must be {_wanted(hint)}, not {value!r}")
    return converted


def _replaced(value: Any, names: list[str], new: Any, above: str = "") -> Any:
    hints, (name, *rest) = _hints(value), names
    if name not in hints:
        choices = f"there are {', '.join(above + x for x in hints)}" if hints else f"{above[:-1]} is {value!r}"
        raise InputError(f"{above}{'.'.join(names)}: there is no such setting; {choices}")
    path = above + name
    new = _replaced(getattr(value, name), rest, new, f"{path}.") if rest else _checked(new, hints[name], path)
    return dataclasses.replace(value, **{name: new})


def override[T](value: T, changes: dict[str, Any]) -> T:
    """A copy of nested settings with the fields at dotted paths replaced, as in `{"loss.beta": 0.0}`.

    A wrong path or value raises an `InputError` that lists the choices.
    """
    for path, new in changes.items():
        value = _replaced(value, path.split("."), new)
    return value


def parse_changes(assignments: Iterable[str]) -> dict[str, Any]:
    """The changes for `override` that texts such as `loss.beta=3` state."""
    changes = {}
    for assignment in assignments:
        path, equals, text = (part.strip() for part in assignment.partition("="))
        if not (path and equals):
            raise InputError(f"{assignment}: write a setting as PATH=VALUE, such as decision.sensitivity=2")
        for parse in (int, float, lambda text: json.loads(text.lower().replace("none", "null")), str):
            try:
                changes[path] = parse(text)
                break
            except ValueError:
                continue
    return changes


@dataclasses.dataclass(frozen=True)
class Absent:
    """Stands in a loaded recipe for a function or module of the user's own, which a file cannot hold."""

    path: str
    name: str

    def __call__(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            f"This model needs its own {self.path}, {self.name}, and files hold no code. "
            f'Give it in Python: jbgs.override(model, {{"recipe.{self.path}": ...}})'
        )


def own_code(value: Any) -> Iterator[Any]:
    """The functions, modules and other objects among settings that JSON cannot hold."""
    if _is_settings(value) or type(value) is tuple:
        for item in value if type(value) is tuple else (getattr(value, name) for name in _hints(value)):
            yield from own_code(item)
    elif not (type(value) in _PLAIN or hasattr(value, "tolist")):
        yield value


def to_json(value: Any) -> Any:
    """Every field of nested settings as dictionaries, lists and numbers. Of code, only a description is kept."""
    if _is_settings(value):
        return {"type": value._tag, **{name: to_json(getattr(value, name)) for name in _hints(value)}}
    if type(value) is tuple:
        return [to_json(item) for item in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    if type(value) in _PLAIN:
        return value
    text = value.name if isinstance(value, Absent) else re.sub(r" at 0x\w+|# attributes", "", repr(value))
    return {"type": _CODE, "name": " ".join(text.split())}


def from_json(value: Any, like: Any = None, path: str = "") -> Any:
    """The inverse of `to_json`. Code is taken from the same place in `like`, or else is `Absent`."""
    if not isinstance(value, dict):
        return tuple(from_json(item, None, path) for item in value) if isinstance(value, list) else value
    if (tag := value["type"]) == _CODE:
        return Absent(path, value["name"]) if like is None else like
    if (cls := type(like) if getattr(like, "_tag", None) == tag else _CLASSES.get(tag)) is None:
        raise InputError(f"The settings {tag!r} are not part of jbgs; first import the module that defines them")
    hints, above = _hints(cls), f"{path}." if path else ""
    if odd := sorted(hints.keys() ^ (value.keys() - {"type"})):
        raise InputError(f"The setting {above}{odd[0]} is {'missing' if odd[0] in hints else 'unknown'}")
    fields = {name: from_json(value[name], getattr(like, name, None), above + name) for name in hints}
    return cls(**{name: _checked(x, hints[name], above + name) for name, x in fields.items()})
