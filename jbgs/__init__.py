"""Background reconstruction and foreground segmentation in JAX.

Images are (..., height, width, channel), as uint8 from 0 to 255 or floats from 0 to 1. Names load on first use,
so that the command line can start without JAX.
"""

import importlib
from typing import Any

_MODULES = {
    "aene.complexity": ["ComplexityTest", "background_variation"],
    "aene.decision": ["Threshold", "clean_up", "score", "threshold"],
    "aene.fast.evidence": ["Evidence"],
    "aene.fast.scene": ["Survey"],
    "aene.loss": ["LossSettings", "bootstrap_weights", "loss"],
    "aene.model": [
        "Model",
        "Segmentation",
        "apply",
        "build_network",
        "init_params",
        "objective",
        "reconstruct",
    ],
    "aene.network": ["Autoencoder", "Decoder", "Encoder", "NetworkSettings"],
    "aene.recipes": ["FAST", "IMAGE_SET", "PAPER", "Recipe", "with_steps"],
    "aene.train": ["Training"],
    "errors": ["InputError", "JbgsError", "OutputError", "TrainingError"],
    "io.clip": ["open_clip"],
    "io.dfs_state": ["load_state", "save_state"],
    "io.models": ["load_model", "save_model"],
    "metrics": ["Counts", "confusion", "scores"],
    "ops.settings": ["override"],
    "ops.tv": ["total_variation", "tv_prox"],
    "ops.windows": ["box_mean", "closing", "dilate", "erode", "opening"],
    "pipeline.api": ["Subtractor", "fit", "segment"],
    "pipeline.inference": ["Result"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
_SUBMODULES = {"dfs": "dfs", "train": "aene.train"}
__all__ = [*_HOMES, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"jbgs.{_SUBMODULES[name]}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"jbgs.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'jbgs' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
