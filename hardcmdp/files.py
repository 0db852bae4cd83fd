"""Reading arrays, writing files whole or not at all, and keeping users' text as text."""

import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from hardcmdp.checks import UsageError


@contextmanager
def naming(path: Path, verb: str) -> Iterator[None]:
    """Turn a failure of the file system into a message that names the file."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot {verb} {path}: {error.strerror or error}") from None


def arrays(path: Path) -> Any:
    """A .npy file's array, or a .npz file's arrays by name. Nothing is ever unpickled."""
    with naming(path, "read"), path.open("rb") as file:
        try:
            found = np.load(file, allow_pickle=False)
            return found if isinstance(found, np.ndarray) else dict(found)
        except (ValueError, EOFError, zipfile.BadZipFile):
            raise UsageError(f"{path} is not a whole file of numbers, as numpy.save or numpy.savez writes") from None


def write(path: Path, content: bytes | str) -> None:
    """Replace the file in one step: a reader, a crash or a full disk finds either the old content or the new."""
    draft = path.with_name(f".{path.name}.draft")
    with naming(path, "write"):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            with suppress(OSError):
                draft.unlink()


def as_text(cell: str) -> str:
    """A CSV cell that no spreadsheet will run: an apostrophe goes before anything that could start a formula."""
    if not cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")):
        return cell
    try:
        float(cell)
    except ValueError:
        return f"'{cell}"
    return cell
