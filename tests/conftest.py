import importlib.util
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

import omni_jax
from omni_jax.motion import synthetic

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# Most programs here run only a few times, so compiling them well costs more than it saves. `XLA_FLAGS= pytest` does.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_cpu_opt_preset=FAST_COMPILE")
# With two processes at work, BLAS's threads would only wait for each other.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
threadpool_limits(1, user_api="blas")

ROOT = Path(__file__).parent.parent


def _module(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="session", autouse=True)
def cache_home(tmp_path_factory):
    """Keep the tests' compiled programs out of the user's cache, in one that all workers share."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "cache"
    os.environ["XDG_CACHE_HOME"] = str(folder)
    return folder


@pytest.fixture(scope="session")
def data():
    """The folder of real clips and recorded cases, which is not part of the project."""
    folder = Path(os.environ.get("OMNI_JAX_TEST_DATA", ROOT.parent / "shared")).resolve()
    if not (folder / "referee.py").is_file():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no test data at {folder}; set OMNI_JAX_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def referee(data):
    return _module(data / "referee.py")


@pytest.fixture(scope="session")
def script():
    """Import a file of benchmarks/ or tools/."""
    return lambda name: _module(ROOT / name)


@pytest.fixture(scope="session")
def g1():
    return omni_jax.load_robot("g1")


@pytest.fixture(scope="session")
def clip():
    return synthetic.carry_onto_platform()


@pytest.fixture(scope="session")
def walk(clip):
    """The generated clip's first 2.5 s, before the box."""
    return omni_jax.motion_from_joints(clip.joints[:75], fps=30)


@pytest.fixture(scope="session")
def walked(walk):
    return omni_jax.retarget(walk)


@pytest.fixture
def random():
    return np.random.default_rng(0)
