"""What fits on the device in use, and its name."""

import importlib.metadata
import platform
from typing import Any

import jax

from jbgs import __version__
from jbgs.method import Device


def current_device() -> jax.Device:
    default = jax.default_device.value
    return default if isinstance(default, jax.Device) else jax.local_devices()[0]


def on_cpu() -> bool:
    return current_device().platform == "cpu"


def _memory() -> int:
    return (current_device().memory_stats() or {}).get("bytes_limit", 2 << 30)


def describe() -> Device:
    """The device in use, as a method sees it."""
    return Device(on_cpu(), _memory())


def fits_on_device(nbytes: int) -> bool:
    """Whether training frames can stay there."""
    return nbytes <= _memory() // 5


def device_name() -> str:
    device = current_device()
    return "CPU" if on_cpu() else f"{device.device_kind} ({device.platform}:{device.id})"


def environment() -> dict[str, Any]:
    """The device and the versions, for a record of a run."""
    versions = {name: importlib.metadata.version(name) for name in ("jax", "jaxlib", "flax", "optax", "numpy")}
    return {"device": device_name(), "versions": {"python": platform.python_version(), "jbgs": __version__, **versions}}
