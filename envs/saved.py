"""A problem in a file: a design's .toml, or an instance's .npz. Loading one runs no code. See docs/hardest.md."""

import io
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hardcmdp import checks, files, loading, registry
from hardcmdp.envs.defining.construction import Construction
from hardcmdp.envs.trials.hidden import translated

FORMAT = 2
"""Format 1 has no `model`."""
SUFFIXES = (".npz", ".toml")
KINDS = registry.CONSTRUCTIONS | {
    "ArrayCMDP": "hardcmdp.envs.cmdps.arrays:ArrayCMDP",
    "ArrayTrial": "hardcmdp.envs.trials.enumerated:ArrayTrial",
    "Design": "hardcmdp.envs.designs.design:Design",
}


class Pinned(NamedTuple):
    """A construction with the model that is true in it."""

    construction: Construction
    model: Any


def encoded(construction: Construction, model: Any = None) -> bytes:
    """Write the .npz file's content: each array under its name, and the other parameters and the model as JSON."""
    kind, definition = type(construction.authored()), construction.definition()
    names = {path: name for name, path in KINDS.items()}
    if (name := names.get(f"{kind.__module__}:{kind.__name__}")) is None:
        raise checks.UsageError(
            f"{kind.__name__} is your own code, which a saved instance cannot hold. Leave out --out, and give "
            "the parameters found with --set"
        )
    arrays: dict[str, Any] = {}
    others, hidden = {}, definition.pop("hidden", False)
    for key, value in definition.items():
        if isinstance(value, np.ndarray):
            arrays[key] = value
        elif isinstance(value, tuple) and value and isinstance(value[0], np.ndarray):
            arrays |= {f"{key}.{stage}": table for stage, table in enumerate(value)}
        else:
            others[key] = value
    arrays |= {"format": FORMAT, "problem": name, "hidden": hidden}
    arrays |= {"parameters": json.dumps(others), "model": json.dumps(np.asarray(model).tolist())}
    np.savez_compressed(content := io.BytesIO(), **arrays)
    return content.getvalue()


def read(path: Path) -> Construction | Pinned:
    """Read a design or an instance. An instance that was saved with a true model comes back with it."""
    if path.suffix.lower() == ".toml":
        from hardcmdp.envs.designs.design import Design  # its formulas are slow to load

        return Design.read(path)
    arrays = files.arrays(path)
    try:
        if (version := int(arrays.pop("format"))) > FORMAT:
            raise checks.UsageError(
                f"it has format {version}, and this release reads up to {FORMAT}. Upgrade hard-cmdp"
            )
        name, hidden = checks.choice("problem", str(arrays.pop("problem")), KINDS), bool(arrays.pop("hidden"))
        parameters = dict(json.loads(str(arrays.pop("parameters"))))
        model = json.loads(str(arrays.pop("model"))) if version > 1 else None
        for key in arrays:
            stem, dot, _ = key.partition(".")
            count = sum(other.startswith(f"{stem}.") for other in arrays)
            parameters[stem] = [arrays[f"{stem}.{stage}"] for stage in range(count)] if dot else arrays[key]
        found = loading.call(loading.load(KINDS[name]), parameters, f"parameter of {name}")
        construction = translated(found, hidden)
    except checks.UsageError as error:
        raise checks.UsageError(f"cannot use {path}: {error}") from None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise checks.UsageError(f"{path} is not an instance, as `hardcmdp hardest --out` saves one") from None
    return construction if model is None else Pinned(construction, model)
