"""The state of a DFS stream, as a file."""

from typing import Any

from jbgs.dfs import State, fixed_share
from jbgs.io.archive import FilePath, fill, open_archive, save_archive

_KIND = "jbgs DFS state"
_ANY: Any = 0
_TEMPLATE = State(fixed_share.State(_ANY, _ANY), fixed_share.State(_ANY, _ANY), _ANY, _ANY)


def save_state(path: FilePath, state: State) -> None:
    """Write the state of one stream, or of a batch. The settings are not part of it."""
    save_archive(path, _KIND, state, {})


def load_state(path: FilePath) -> State:
    with open_archive(path, _KIND) as (arrays, _):
        return fill(_TEMPLATE, arrays)
