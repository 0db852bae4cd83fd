"""Which stored figures need no drawing, because neither they nor anything that they follow from has changed."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path

from hardcmdp import files

INDEX = "figures.json"
SUFFIXES = (".png", ".pdf")
PACKAGES = ("estimating", "reporting", "studykit")
"""Those whose code lies between counts and a figure."""
LIBRARIES = ("matplotlib", "seaborn")


def current(out: Path, shown: Mapping[str, Sequence[Path]]) -> set[str]:
    """Name the figures whose digests are as the last report recorded them."""
    try:
        stored = dict(json.loads((out / INDEX).read_bytes()))
    except (OSError, ValueError, TypeError):  # without it, every figure is drawn
        return set()
    return {figure for figure, digest in digests(out, shown).items() if stored.get(figure) == digest}


def digests(out: Path, shown: Mapping[str, Sequence[Path]]) -> dict[str, str]:
    """Digest each figure together with its counts and the code that drew it.

    `shown` gives, for each figure's path in `out` without its suffix, the folders of the studies that it shows.
    """
    sources = [path for name in PACKAGES for path in sorted((Path(__file__).parents[1] / name).rglob("*.py"))]
    code, found = _digest(sources, " ".join(map(metadata.version, LIBRARIES))), {}
    for figure, folders in shown.items():
        counts = [folder / name for folder in folders for name in ("manifest.json", "counts.csv")]
        found[figure] = _digest([*counts, *(out / f"{figure}{suffix}" for suffix in SUFFIXES)], code)
    return found


def record(out: Path, shown: Mapping[str, Sequence[Path]]) -> None:
    """Record that all these figures are current."""
    files.write(out / INDEX, json.dumps(digests(out, shown), indent=1, sort_keys=True) + "\n")


def _digest(paths: Iterable[Path], start: str) -> str:
    digest = hashlib.sha256(start.encode())
    for path in paths:
        with files.naming(path, "read"):
            digest.update(hashlib.sha256(path.read_bytes() if path.exists() else b"").digest())
    return digest.hexdigest()
