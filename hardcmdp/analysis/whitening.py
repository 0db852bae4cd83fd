"""Make a design's columns orthonormal, or name those that are collinear."""

import numpy as np

from hardcmdp.analysis.matrices import ModelMatrix
from hardcmdp.analysis.reading.cells import listing
from hardcmdp.arrays import Floats, chunks
from hardcmdp.checks import UsageError

TOLERANCE = 1e-9
"""A column is collinear when the columns before it leave less than this share of its length unexplained."""


def whiten(matrix: Floats, design: ModelMatrix) -> Floats:
    """Multiply matrix [row, feature] in place by the basis [feature, feature] that makes it orthonormal.

    Returns that basis. The normal equations then lose no digits, whatever the units of the columns.
    """
    names = design.names
    blocks = chunks(len(matrix), len(names), budget=max(2**17, 4 * len(names) ** 2))
    triangle: Floats = np.zeros((len(names), len(names)))
    for block in blocks:  # without a copy of the whole matrix
        triangle = _triangle(np.vstack([triangle, matrix[block]]))
    if faults := _dependencies(triangle, list(names)):
        message = (
            f"the model for {design.treatment.column} has collinear columns among those treated there: "
            f"{'; '.join(faults)}. Take one of each set out of the model, or correct a mistyped label."
        )
        raise UsageError(" ".join([message, *design.odd_labels()]))
    basis = np.linalg.inv(triangle)
    for block in blocks:
        matrix[block] = matrix[block] @ basis
    return basis


def _triangle(matrix: Floats) -> Floats:
    """R, where matrix = QR."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _dependencies(triangle: Floats, names: list[str], most: int = 5) -> list[str]:
    """The first few columns that earlier ones explain, each with those that do."""
    lengths = np.linalg.norm(triangle, axis=0)
    triangle = triangle / np.where(lengths > 0, lengths, 1)
    faults: list[str] = []
    while len(faults) < most and (dependent := abs(triangle.diagonal()) < TOLERANCE).any():
        at = int(dependent.argmax())
        shares = np.linalg.solve(triangle[:at, :at], triangle[:at, at])
        others = [name for name, share in zip(names, shares, strict=False) if abs(share) > 1e-6]
        fault = f"a combination of {listing(others, len(others))}" if others else "always 0"
        faults.append(f"{names.pop(at)} is {fault}")
        triangle = _triangle(np.delete(triangle, at, axis=1))
    return faults
