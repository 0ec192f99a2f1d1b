"""The counterparts of the DFS paper's figures."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jbgs.datasets.synthetic import PhotonScene
from jbgs.evaluation.poisson_study import Study, moving_average

_COMPASS = "still", "right", "up right", "up", "up left", "left", "down left", "down", "down right"


def _pictures(title: str, pictures: Mapping[str, Any], white: float = 5) -> Figure:
    figure = Figure((3 * len(pictures) + 1.5, 3.5), layout="constrained")
    axes = figure.subplots(1, len(pictures), squeeze=False)[0]
    for axis, (caption, picture) in zip(axes, pictures.items(), strict=True):
        image = axis.imshow(picture, cmap="gray", vmin=0, vmax=white)
        axis.set(title=caption, xticks=[], yticks=[])
    figure.colorbar(image, ax=axes, label="counts")
    figure.suptitle(title)
    return figure


def _curves(panels: dict[str, dict[str, np.ndarray]]) -> Figure:
    figure = Figure((9, 3.2 * len(panels)), layout="constrained")
    for axis, (label, lines) in zip(figure.subplots(len(panels), squeeze=False)[:, 0], panels.items(), strict=True):
        for name, values in lines.items():
            axis.plot(values, label=name, linewidth=1)
        axis.set(xlabel="frame", ylabel=label)
        axis.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def _by_expert(weights: Any) -> dict[str, np.ndarray]:
    names = _COMPASS if weights.shape[1] == len(_COMPASS) else [f"expert {i}" for i in range(weights.shape[1])]
    return dict(zip(names, weights.T, strict=True))


def figures(scene: PhotonScene, study: Study) -> Iterator[tuple[str, Figure]]:
    """Each figure with its file name."""
    early, late, estimates = len(scene.counts) // 4, len(scene.counts) * 37 // 40, study.estimates
    background, counts = scene.backgrounds[early], scene.counts[early]
    pictures = {
        "Background": background,
        "Scene": scene.rates[early],
        "Counts": counts,
        "Difference": counts - background,
    }
    yield "figure1.png", _pictures("Subtracting the true background leaves noise", pictures)
    error = np.abs(moving_average(scene.counts[: early + 1], 0.99)[-1] - background)
    yield "figure2.png", _pictures("Moving average, α = 0.99", {"Absolute error": error}, white=1)
    for name, t in (("figure3.png", early), ("figure4.png", late)):
        pictures = {"Scene": scene.rates[t], "Counts": scene.counts[t]}
        found = {
            "Background estimate": estimates.background[t],
            "Foreground estimate": estimates.foreground[t],
        }
        yield name, _pictures(f"t = {t}", pictures | found)
    banks = {
        "background weights": estimates.background_weights,
        "foreground weights": estimates.foreground_weights,
    }
    yield "weights.png", _curves({label: _by_expert(w) for label, w in banks.items()})
    yield "regret.png", _curves({"regret against the true scene": study.regrets})
