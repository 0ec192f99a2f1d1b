"""The decider's weights, which are a constant of the package."""

import functools
from importlib import resources

import numpy as np
import safetensors.numpy
from flax.traverse_util import unflatten_dict

from jbgs.train import Params


@functools.cache
def shipped_weights() -> Params:
    """As `experiments/train_decider.py` wrote them."""
    stored = safetensors.numpy.load(resources.files("jbgs.fast").joinpath("decider.safetensors").read_bytes())
    return unflatten_dict({name: x.astype(np.float32) for name, x in stored.items()}, sep="/")
