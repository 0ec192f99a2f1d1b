import importlib
import os
import tempfile
from pathlib import Path

import pytest

# One compilation cache for the workers and for the commands that tests start; it goes when the run ends.
if _is_fresh := "JBGS_TEST_CACHE" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="jbgs-tests-")
    os.environ["JBGS_TEST_CACHE"] = _cache.name
os.environ |= {
    "JAX_COMPILATION_CACHE_DIR": os.environ["JBGS_TEST_CACHE"],
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    "JAX_NUMPY_RANK_PROMOTION": "raise",
    "JAX_DEFAULT_MATMUL_PRECISION": "highest",
    "OPENBLAS_NUM_THREADS": "1",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}
# After the environment, which JAX reads when it is imported, and before jbgs.
importlib.import_module("shapes").install()
# Compiling is most of the suite's time. With a JBGS_TEST_CACHE of your own, programs compile as they do for users.
if _is_fresh:
    _options = importlib.import_module("jbgs.ops.fusion").quick_compilation(runs_often=False)
    _flags = (f"--{name}={str(value).lower()}" for name, value in _options.items())
    os.environ["XLA_FLAGS"] = " ".join([*_flags, os.environ.get("XLA_FLAGS", "")])


@pytest.fixture
def shared():
    """Real videos with ground truth, which are not part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the reference data")
    return folder


@pytest.fixture
def command(capsys):
    """Runs `jbgs` in this process, and returns its exit status, output and error output."""
    from jbgs.cli import main

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
