import os

import pytest
import torch

pytest.register_assert_rewrite("support")


# test_windows.py covers the subjects of the files that are left out there.
ONLY_ON_LINUX = [
    "core/test_cache_sharing.py",
    "core/test_nvrtc.py",
    "hook/test_enable.py",
    "hook/test_hook.py",
    "hook/test_triton.py",
    "hook/test_older_deepspeed.py",
    "apps/test_inject.py",  # transformers needs a system library that Wine 8 lacks.
    "apps/test_inject_changes.py",
    "apps/test_inject_releases.py",
    "apps/test_training.py",
]
collect_ignore = ONLY_ON_LINUX if os.name == "nt" else ["core/test_windows.py"]


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")
    if item.get_closest_marker("linux") and os.name == "nt":
        pytest.skip("needs Linux")


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory):
    for name in [name for name in os.environ if name.startswith("DS_JIT_")]:
        del os.environ[name]
    os.environ["DS_JIT_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["_DS_JIT_LONG_PAUSE"] = "1e9"  # Or a busy machine would add a line to the output.
    if os.environ.get("EXTENSION_BUILDER") == "torch":  # Or ds_jit might stand in for its oracle.
        os.environ["DS_JIT_EXTENSIONS"] = "never"


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """A cache directory of this test's own, which does not exist yet."""
    monkeypatch.setenv("DS_JIT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param
