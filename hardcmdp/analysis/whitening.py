"""Make a design's columns orthonormal, or name those that are collinear."""

from collections.abc import Iterable

import numpy as np

from hardcmdp.analysis.options import Choice
from hardcmdp.analysis.reading.cells import listing
from hardcmdp.arrays import Floats, chunks
from hardcmdp.checks import UsageError

TOLERANCE = 1e-9
"""A column is collinear when the columns before it leave less than this share of its length unexplained."""


def whiten(choice: Choice) -> tuple[Floats, Floats]:
    """The design's matrix made orthonormal [row, direction], and the basis [feature, direction] that makes it so.

    The normal equations then lose no digits, whatever the units of the columns. A feature that only the options make
    redundant, such as the product of two treatments that never follow each other, has a row of zeros in the basis.
    """
    design = choice.design
    matrix, names = design.matrix(), design.names
    triangle = _stacked([matrix], len(names))
    redundant = _redundant(choice) if _dependencies(triangle, names, 1) else set()
    kept = [at for at, name in enumerate(names) if name not in redundant]
    triangle = _triangle(triangle[:, kept])
    if faults := _dependencies(triangle, [names[at] for at in kept], 5):
        message = (
            f"the model for {design.treatment.column} has collinear columns among those treated there: "
            f"{'; '.join(f'{name} is {fault}' for name, fault in faults.items())}. "
            "Take one of each set out of the model, or correct a mistyped label."
        )
        raise UsageError(" ".join([message, *design.odd_labels()]))
    basis = np.zeros((len(names), len(kept)))
    basis[kept] = np.linalg.inv(triangle)
    for block in _blocks(matrix):  # in place
        block[:, : len(kept)] = block @ basis
    return matrix[:, : len(kept)], basis


def _redundant(choice: Choice) -> set[str]:
    """The features that no available option's Q depends on, but that would count if every option were open."""
    design, names = choice.design, choice.design.names
    if choice.available[design.treated].all():
        return set()
    actions = range(len(design.treatment.names))
    allowed = _stacked((design.matrix(action)[choice.available[:, action]] for action in actions), len(names))
    every = _stacked(map(design.matrix, actions), len(names))
    return _dependencies(allowed, names, len(names)).keys() - _dependencies(every, names, len(names))


def _blocks(matrix: Floats) -> list[Floats]:
    width = matrix.shape[1]
    return [matrix[rows] for rows in chunks(len(matrix), width, budget=max(2**17, 4 * width**2))]


def _stacked(matrices: Iterable[Floats], width: int) -> Floats:
    """The triangle of the matrices one above another, without a copy of any."""
    triangle: Floats = np.zeros((width, width))
    for matrix in matrices:
        for block in _blocks(matrix):
            triangle = _triangle(np.vstack([triangle, block]))
    return triangle


def _triangle(matrix: Floats) -> Floats:
    """R, where matrix = QR."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _dependencies(triangle: Floats, names: list[str], most: int) -> dict[str, str]:
    """The first few columns that earlier ones explain, each with those that do."""
    lengths = np.linalg.norm(triangle, axis=0)
    triangle = triangle / np.where(lengths > 0, lengths, 1)
    names = list(names)
    faults: dict[str, str] = {}
    while len(faults) < most and (dependent := abs(triangle.diagonal()) < TOLERANCE).any():
        at = int(dependent.argmax())
        shares = np.linalg.solve(triangle[:at, :at], triangle[:at, at])
        others = [name for name, share in zip(names, shares, strict=False) if abs(share) > 1e-6]
        fault = f"a combination of {listing(others, len(others))}" if others else "always 0"
        faults[names.pop(at)] = fault
        triangle = _triangle(np.delete(triangle, at, axis=1))
    return faults
