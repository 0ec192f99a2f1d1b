"""The direction of imports, and the checks that the other tests rely on."""

import ast
import importlib
from pathlib import Path

import jax.numpy as jnp
import pytest
from importlinter.cli import lint_imports

import jbgs

ROOT = Path(__file__).parents[1]


def test_imports_keep_to_the_contracts_in_pyproject(monkeypatch):
    monkeypatch.chdir(ROOT)
    assert lint_imports(no_cache=True) == 0


def test_annotated_shapes_are_checked():
    output, config = jnp.zeros((2, 5, 6, 4)), jbgs.Threshold()
    assert jbgs.threshold(output[..., :3], output[..., 3], config).shape == (2, 5, 6)
    # This noise would broadcast, so only the annotation can refuse it.
    with pytest.raises(TypeError, match="noise"):
        jbgs.threshold(output[..., :3], output[:, :1, :, 3], config)


def test_editors_see_the_names_that_python_finds():
    stub = ast.parse((ROOT / "jbgs/__init__.pyi").read_text("utf-8"))
    imports = [(node.module, alias) for node in stub.body if isinstance(node, ast.ImportFrom) for alias in node.names]
    assert sorted(alias.asname for _, alias in imports) == jbgs.__all__ and (ROOT / "jbgs/py.typed").exists()
    for module, alias in imports:
        home = importlib.import_module(f"jbgs.{module or alias.name}")
        assert getattr(jbgs, alias.name) is (getattr(home, alias.name) if module else home)
    assert f"## {jbgs.__version__}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")
