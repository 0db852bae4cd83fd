import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

import hardcmdp

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True, scope="session")
def _one_thread():
    """Test processes share the cores already."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    with threadpool_limits(1):
        yield


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def pinned():
    """Skip the rest of a test, visibly, unless these packages are at the versions that drew the stored numbers."""

    def require(*names):
        pins = (ROOT / "constraints.txt").read_text().lower().split()
        if others := [name for name in names if f"{name}=={metadata.version(name)}" not in pins]:
            pytest.skip(f"the stored numbers are those of another version of {', '.join(others)}")

    return require


@pytest.fixture
def cli(capsys):
    """Run a command line in this process. Returns (status, standard output, standard error)."""

    def run(*words):
        with pytest.raises(SystemExit) as ended:
            hardcmdp.main(arguments=[str(word) for word in words])
        return ended.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def process(tmp_path):
    """Run Python with these arguments in a process of its own, in the test's folder."""

    def run(*words, **keywords):
        command = [sys.executable, *map(str, words)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=300, **keywords)

    return run
