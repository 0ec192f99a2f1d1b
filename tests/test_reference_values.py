"""The network and loss against the outputs of the AE-NE authors' code."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest

from jbgs.aene.architecture import architecture
from jbgs.aene.loss import LossSettings, loss
from jbgs.aene.network import Autoencoder
from jbgs.ops.fusion import quick_compilation

CASES = json.loads(Path(__file__).with_name("ae-ne-reference-values.json").read_text())
SMALLEST = min(CASES, key=lambda case: case["parameters"] * case["width"])


def reference_inputs(case, shapes):
    """The reference's kernels, in our layout, its frames, and the name of each kernel."""
    params = jax.tree.map_with_path(lambda p, x: np.full(x.shape, p[-1].key == "scale", np.float32), shapes)
    depth = len(case["kernel_shapes"]) // 2
    names = [(half, f"conv{i}") for half in ("encoder", "decoder") for i in range(depth)]
    rng = np.random.default_rng(0)
    for (half, name), shape in zip(names, case["kernel_shapes"], strict=True):
        bound = 0.002 if (half, name) == names[-1] else 0.05
        kernel = rng.uniform(-bound, bound, shape).transpose(2, 3, 1, 0).astype(np.float32)
        assert kernel.shape == shapes[half][name]["kernel"].shape
        params[half][name]["kernel"] = kernel
    frames = np.random.default_rng(1).integers(120, 136, (2, case["height"], case["width"], 3))
    frames[0, 40:100, 50:120] = 250
    frames[1, 100:180, 10:60, 0] = 5
    return params, (frames / 255).astype(np.float32), names


@pytest.mark.parametrize("formulation", ["winograd", "matmul", "subpixel"])
@pytest.mark.parametrize("case", CASES, ids=lambda c: f"{c['width']}x{c['height']}-{c['background']}")
def test_matches_the_authors_code(case, formulation):
    size = case["height"], case["width"]
    if formulation == "subpixel" and jax.default_backend() == "cpu" and case is not SMALLEST:
        pytest.skip("the form for accelerators takes a CPU up to a minute at this size")
    network = Autoencoder(architecture(*size, case["background"]), formulation, "float32")
    shapes = jax.eval_shape(network.init, jax.random.key(0), np.zeros((1, *size, 3), np.float32))["params"]
    assert sum(x.size for x in jax.tree.leaves(shapes)) == case["parameters"]
    params, frames, names = reference_inputs(case, shapes)

    def objective(params, frames):
        output, seen = network.apply(
            {"params": params}, frames, capture_intermediates=lambda module, _: module.name == "encoder"
        )
        latent = seen["intermediates"]["encoder"]["__call__"][0]
        return loss(output, frames, LossSettings()), (output, latent)

    # Unoptimised, this form takes far longer to run than to compile.
    options = quick_compilation() if formulation == "subpixel" else None
    with_gradients = jax.jit(jax.value_and_grad(objective, has_aux=True), compiler_options=options)
    with jax.default_matmul_precision("highest"):
        (value, (output, latent)), gradients = with_gradients(params, frames)

    np.testing.assert_allclose(value, case["loss"], rtol=1e-4)
    expected = np.array(case["latent_of_frame_0"])
    assert np.linalg.norm(latent[0] - expected) < 1e-4 * np.linalg.norm(expected)
    for point in case["outputs"]:
        pixel = np.asarray(output)[point["frame"], point["row"], point["column"]]
        np.testing.assert_allclose(pixel, point["rgb_noise"], rtol=1e-4)
    norms = [np.linalg.norm(np.asarray(gradients[half][name]["kernel"], float)) for half, name in names]
    np.testing.assert_allclose(norms, case["kernel_gradient_norms"], rtol=1e-4)
