"""What fits on the device in use, and its name."""

import importlib.metadata
import platform
from typing import Any

import jax

from jbgs.aene.recipes import Recipe

# An upper estimate of a training step's memory for each pixel of a frame.
_BYTES_PER_PIXEL = {"simple": 1000, "complex": 2000, "image_set": 8000, "thin": 1000}


def current_device() -> jax.Device:
    default = jax.default_device.value
    return default if isinstance(default, jax.Device) else jax.local_devices()[0]


def on_cpu() -> bool:
    return current_device().platform == "cpu"


def _memory() -> int:
    return (current_device().memory_stats() or {}).get("bytes_limit", 2 << 30)


def micro_batch(recipe: Recipe, size: tuple[int, ...]) -> int:
    """Frames to compute at once: what stays in a CPU's cache, or fills half an accelerator's memory."""
    frame_bytes = size[0] * size[1] * _BYTES_PER_PIXEL[recipe.network.plan]
    if on_cpu():
        return max(1, min(200_000 // (size[0] * size[1]), (512 << 20) // frame_bytes))
    return max(1, _memory() // 2 // frame_bytes)


def fits_on_device(nbytes: int) -> bool:
    """Whether training frames can stay there."""
    return nbytes <= _memory() // 5


def device_name() -> str:
    device = current_device()
    return "CPU" if on_cpu() else f"{device.device_kind} ({device.platform}:{device.id})"


def environment() -> dict[str, Any]:
    """The device and the versions, for a record of a run."""
    versions = {name: importlib.metadata.version(name) for name in ("jbgs", "jax", "jaxlib", "flax", "optax", "numpy")}
    return {"device": device_name(), "versions": {"python": platform.python_version(), **versions}}
