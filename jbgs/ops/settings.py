"""Settings as pytrees: fields that change shapes are static, and the others can be traced and vmapped."""

import dataclasses
from typing import Any, TypeVar, dataclass_transform

import jax

T = TypeVar("T")
_CLASSES: dict[str, type] = {}


def static(*, default: Any = dataclasses.MISSING) -> Any:
    """Mark a field whose change needs a new compilation."""
    return dataclasses.field(default=default, metadata={"static": True})


@dataclass_transform(frozen_default=True, field_specifiers=(static,))
def settings(cls: type[T]) -> type[T]:
    """Make `cls` a frozen dataclass and a pytree."""
    _CLASSES[cls.__name__] = cls
    return jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True)(cls))


def override(value: T, changes: dict[str, Any]) -> T:
    """A copy of nested settings with the fields at dotted paths replaced: `{"loss.beta": 0.0}`."""
    for path, new in changes.items():
        name, _, rest = path.partition(".")
        field = override(getattr(value, name), {rest: new}) if rest else new
        value = dataclasses.replace(value, **{name: field})  # type: ignore[type-var]
    return value


def to_json(value: Any) -> Any:
    """Settings as dictionaries, lists and numbers."""
    if dataclasses.is_dataclass(value):
        fields = {field.name: to_json(getattr(value, field.name)) for field in dataclasses.fields(value)}
        return {"type": type(value).__name__, **fields}
    if isinstance(value, tuple):
        return [to_json(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def from_json(value: Any) -> Any:
    """The inverse of `to_json`. It builds settings classes only."""
    if isinstance(value, dict):
        return _CLASSES[value["type"]](**{k: from_json(v) for k, v in value.items() if k != "type"})
    return tuple(map(from_json, value)) if isinstance(value, list) else value
