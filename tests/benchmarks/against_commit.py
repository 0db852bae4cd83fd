"""Time the studies of this tree against those of an earlier commit, by turns on this machine.

    python tests/benchmarks/against_commit.py 6f438c3 [STUDY ...] [--jobs N] [--expected RATIO]

Each side is `hardcmdp run` on a fresh copy, with nothing compiled, figures included. Both use the packages that are
installed here. By default the studies are all that the earlier commit has.

A shared machine's speed can drift by half within minutes. So each side runs for a few seconds while the other is
stopped, and both meet the same drift. The times that a side prints for its studies include those stops; the table's
do not.
"""

import argparse
import contextlib
import os
import runpy
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCE = ["hardcmdp", "envs", "algorithms", "studies", "results/instances"]
TURN = 2.0
"""The seconds of this tree's turn."""


def copy_commit(commit, folder):
    archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)


def copy_tree(folder):
    for name in SOURCE:
        if (ROOT / name).exists():
            shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))


class Side:
    """One tree's `hardcmdp run`, which with its workers runs only during its turns."""

    def __init__(self, folder, studies, jobs):
        environment = os.environ | {"PYTHONPATH": str(folder)}
        check = f"import hardcmdp.envs; assert hardcmdp.envs.__file__.startswith({str(folder)!r})"
        subprocess.run([sys.executable, "-c", check], cwd=folder, env=environment, check=True)
        command = [sys.executable, "-m", "hardcmdp", "run", *studies, "--out", "timed", "--jobs", str(jobs)]
        self.process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, start_new_session=True
        )
        self.send(signal.SIGSTOP)
        self.wall = self.processor = 0.0

    def take_turn(self, seconds):
        began, before = time.perf_counter(), children_seconds()
        self.send(signal.SIGCONT)
        try:
            if self.process.wait(seconds):
                raise subprocess.CalledProcessError(self.process.returncode, self.process.args)
        except subprocess.TimeoutExpired:
            self.send(signal.SIGSTOP)
        self.wall += time.perf_counter() - began
        self.processor += children_seconds() - before

    def send(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)


def children_seconds():
    """Return the processor time of the commands that have ended, with their workers."""
    times = os.times()
    return times.children_user + times.children_system


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("commit")
    parser.add_argument("studies", nargs="*")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--expected", type=float, default=3, help="the speed-up at which both would end together")
    given = parser.parse_args()
    with contextlib.ExitStack() as stack:
        earlier, now = (Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve() for _ in range(2))
        copy_commit(given.commit, earlier)
        copy_tree(now)
        studies = given.studies or runpy.run_path(earlier / "studies/__init__.py")["NAMES"]
        ours, theirs = (Side(folder, studies, given.jobs) for folder in (now, earlier))
        for side in (ours, theirs):
            stack.callback(side.send, signal.SIGKILL)
        while ours.process.returncode is None or theirs.process.returncode is None:
            for side, seconds in ((ours, TURN), (theirs, TURN * given.expected)):
                if side.process.returncode is None:
                    side.take_turn(seconds)
    print(f"{len(studies)} studies, {given.jobs} workers")
    print(f"{'':<12}{'wall':>10}{'processor':>12}")
    for name, side in (("now", ours), (given.commit, theirs)):
        print(f"{name:<12}{side.wall:>8.0f} s{side.processor:>10.0f} s")
    print(f"{'speed-up':<12}{theirs.wall / ours.wall:>9.2f}×{theirs.processor / ours.processor:>11.2f}×")


if __name__ == "__main__":
    main()
