"""The state of a DFS stream, as a file."""

from typing import Any

import numpy as np

from jbgs.dfs import AdaptiveState, PublishedState, State, fixed_share
from jbgs.dfs.adaptive import camera
from jbgs.io.archive import Arrays, FilePath, fill, open_archive, save_archive

_KIND = "jbgs DFS state"
_ANY: Any = 0
_BANK = fixed_share.State(_ANY, _ANY)
_FORMS: dict[str, State] = {
    "adaptive": AdaptiveState(
        _BANK, _BANK, _ANY, _ANY, _ANY, _ANY, _ANY, camera.Camera(*[_ANY] * len(camera.Camera._fields))
    ),
    "published": PublishedState(_BANK, _BANK, _ANY),
}


def save_state(path: FilePath, state: State) -> None:
    """Write the DFS state of one stream, or of a batch, to a safetensors file. The settings are not part of it."""
    forms = {type(template): form for form, template in _FORMS.items()}
    if type(state) not in forms:
        raise TypeError(f"save_state takes the state from dfs.init, dfs.step or dfs.run, not a {type(state).__name__}.")
    save_archive(path, _KIND, state, {"form": forms[type(state)]})


def _completed(arrays: Arrays) -> Arrays:
    """An early adaptive state has only the experts, support and dissent. Its camera stands, and no motion is learnt."""
    phi = arrays["foreground/predictions"]
    *batch, experts, height, width = phi.shape
    shapes = {"steering": (experts, 2), "chances": (2, height, width)}
    shapes |= {f"camera/{name}": x.shape for name, x in camera.init((height, width))._asdict().items()}
    zeros = {name: np.zeros((*batch, *shape), phi.dtype) for name, shape in shapes.items()}
    return arrays | zeros | {"means": phi.mean(axis=-3, keepdims=True).repeat(2, axis=-3)}


def load_state(path: FilePath) -> State:
    """Read a DFS state, for `dfs.step` or `dfs.run` to go on from with the same config."""
    with open_archive(path, _KIND) as (arrays, header):
        # The first files name no form. In them, the published one keeps its time as a `support` without pixels.
        if (form := header.get("form")) is None:
            has_pixels = arrays["support"].ndim == arrays["background/predictions"].ndim - 1
            form, arrays = "adaptive" if has_pixels else "published", arrays | {"time": arrays["support"]}
        return fill(_FORMS[form], _completed(arrays) if form == "adaptive" and "means" not in arrays else arrays)
