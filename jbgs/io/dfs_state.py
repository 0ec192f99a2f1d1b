"""The state of a DFS stream, as a file."""

from typing import Any

from jbgs.dfs import AdaptiveState, PublishedState, State, fixed_share
from jbgs.io.archive import FilePath, fill, open_archive, save_archive

_KIND = "jbgs DFS state"
_ANY: Any = 0
_BANK = fixed_share.State(_ANY, _ANY)
_FORMS: dict[str, State] = {
    "adaptive": AdaptiveState(_BANK, _BANK, _ANY, _ANY),
    "published": PublishedState(_BANK, _BANK, _ANY),
}


def save_state(path: FilePath, state: State) -> None:
    """Write the DFS state of one stream, or of a batch, to a safetensors file. The settings are not part of it."""
    forms = {type(template): form for form, template in _FORMS.items()}
    if type(state) not in forms:
        raise TypeError(f"save_state takes the state from dfs.init, dfs.step or dfs.run, not a {type(state).__name__}.")
    save_archive(path, _KIND, state, {"form": forms[type(state)]})


def load_state(path: FilePath) -> State:
    """Read a DFS state, for `dfs.step` or `dfs.run` to go on from with the same config."""
    with open_archive(path, _KIND) as (arrays, header):
        if "form" in header:
            return fill(_FORMS[header["form"]], arrays)
        # The first files name no form. In them, the published one keeps its time as a `support` without pixels.
        has_pixels = arrays["support"].ndim == arrays["background/predictions"].ndim - 1
        return fill(_FORMS["adaptive" if has_pixels else "published"], arrays | {"time": arrays["support"]})
