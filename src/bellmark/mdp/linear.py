"""Solving x = b + gamma P x for a sparse P.

Factors fill in ruinously where states mix fast, and iteration crawls where they mix slowly. So a large system gets a
preconditioned Krylov method first, and is factorised only if that fails.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bellmark.core.errors import BellmarkError
from bellmark.core.kernels import kernel
from bellmark.mdp.dynamics import INDEX, Array, unsigned

FACTORISED_UP_TO = 1_000
DENSE_FROM = 0.1
# A residual this small beside the solution is rounding.
SOLVED = 2e-15
RESTARTS, ITERATIONS = 8, 80
# Finding the way back from a successor takes a search of its row.
LONGEST_SEARCH = 12


class Singular(BellmarkError):
    def __init__(self) -> None:
        super().__init__(
            "Some states are left so rarely that 64-bit arithmetic cannot tell it from never. Merge them, or discount."
        )


class Triangles(NamedTuple):
    """(I - gamma P), with each row divided by its pivot: its diagonal, minus a lower and an upper part."""

    # Row i has its lower entries from edges[2i], and its upper entries from edges[2i + 1].
    edges: Array
    columns: Array
    weights: Array
    diagonal: Array
    pivots: Array


class Krylov:
    """BiCGSTAB under an incomplete factorisation that changes only the diagonal, applied in Eisenstat's way.

    The factorisation is exact for a chain that only moves to earlier states, or only to its neighbours.
    """

    def __init__(self, matrix: Any, gamma: float) -> None:
        size, count = matrix.shape[0], matrix.nnz
        self._parts = Triangles(
            np.empty(2 * size + 1, INDEX), np.empty(count, INDEX), np.empty(count), *np.empty((2, size))
        )
        _factorise((unsigned(matrix.indptr), unsigned(matrix.indices), matrix.data), gamma, self._parts)

    def solve(self, right: Array, reduction: float, iterations: int) -> Array:
        """An x that leaves about `reduction` of the residual; or else the last one reached, which may be far off."""
        from scipy.sparse.linalg import LinearOperator, bicgstab

        parts, size = self._parts, len(right)
        upper, lower = np.empty((2, size))

        def apply(vector: Array) -> Array:
            result = np.empty(size)
            _apply(parts, vector, upper, lower, result)
            return result

        scaled = right / parts.pivots
        _forward(parts, scaled)
        scale = abs(scaled).max() or 1.0  # SciPy's tests for a breakdown are absolute.
        with np.errstate(all="ignore"):
            operator = LinearOperator((size, size), apply, dtype=float)
            inner, _ = bicgstab(operator, scaled / scale, rtol=reduction, maxiter=iterations)
            apply(inner * scale)
        return upper


def solve(matrix: Any, right: Array, gamma: float = 1.0) -> Array:
    size = len(right)
    if not right.any():
        return np.zeros(size)
    if size > FACTORISED_UP_TO and (solution := _iterated(matrix, right, gamma)) is not None:
        return solution
    solution = _factorised(sparse.eye_array(size, format="csr") - gamma * matrix, right)
    if not np.isfinite(solution).all():
        raise Singular
    return solution


def _iterated(matrix: Any, right: Array, gamma: float) -> Array | None:
    krylov, solution, residual = Krylov(matrix, gamma), np.zeros(len(right)), right
    good_enough = SOLVED * np.sqrt(1 + matrix.nnz / len(right))
    for _ in range(RESTARTS):
        before, wanted = abs(residual).max(), SOLVED * abs(solution).max()
        solution += krylov.solve(residual, max(1e-10, wanted / before / 10), ITERATIONS)
        with np.errstate(all="ignore"):
            residual = right + gamma * (matrix @ solution) - solution
        if not abs(residual).max() < before:
            return None
        if abs(residual).max() <= good_enough * (abs(solution).max() + abs(right).max()):
            return solution
    return None


def _factorised(system: Any, right: Array) -> Array:
    try:
        if system.nnz >= DENSE_FROM * len(right) ** 2 or len(right) <= 200:
            with warnings.catch_warnings(action="ignore"):
                return np.linalg.solve(system.toarray(), right)
        from scipy.sparse.linalg import splu

        factors = splu(system.tocsc())
    except np.linalg.LinAlgError, RuntimeError:
        raise Singular from None
    solution = factors.solve(right)
    return solution + factors.solve(right - system @ solution)


@kernel
def _factorise(csr: tuple[Array, Array, Array], gamma: float, parts: Triangles) -> None:
    first, successors, probabilities = csr
    edges, columns, weights, diagonal, pivots = parts
    filled = 0
    for row in range(len(pivots)):
        entries = range(first[row], first[row + 1])
        edges[2 * row], own, returning = filled, 1.0, 0.0
        for entry in entries:
            column, weight = successors[entry], gamma * probabilities[entry]
            if column == row:
                own -= weight
            elif column < row:
                columns[filled], weights[filled] = column, weight
                filled += 1
                if edges[2 * column + 2] - edges[2 * column + 1] <= LONGEST_SEARCH:
                    for back in range(edges[2 * column + 1], edges[2 * column + 2]):
                        if columns[back] == row:
                            returning += weight * weights[back]
        edges[2 * row + 1] = filled
        for entry in entries:
            column = successors[entry]
            if column > row:
                columns[filled], weights[filled] = column, gamma * probabilities[entry]
                filled += 1
        pivot = own - returning if own - returning > 1e-14 else 1.0
        pivots[row], diagonal[row] = pivot, own / pivot
        for kept in range(int(edges[2 * row]), filled):
            weights[kept] /= pivot
    edges[-1] = filled


@kernel
def _forward(parts: Triangles, vector: Array) -> None:
    """Replaces the vector by (I - L)^-1 vector."""
    edges, columns, weights = parts.edges, parts.columns, parts.weights
    for row in range(len(vector)):
        total = vector[row]
        for entry in range(edges[2 * row], edges[2 * row + 1]):
            total += weights[entry] * vector[columns[entry]]
        vector[row] = total


@kernel
def _apply(parts: Triangles, vector: Array, upper: Array, lower: Array, result: Array) -> None:
    """result = (I - L)^-1 (D - L - U) (I - U)^-1 vector, in one pass over each triangle."""
    edges, columns, weights, diagonal, _ = parts
    for row in range(len(vector) - 1, -1, -1):
        total = vector[row]
        for entry in range(edges[2 * row + 1], edges[2 * row + 2]):
            total += weights[entry] * upper[columns[entry]]
        upper[row] = total
    for row in range(len(vector)):
        total = vector[row] + (diagonal[row] - 2) * upper[row]
        for entry in range(edges[2 * row], edges[2 * row + 1]):
            total += weights[entry] * lower[columns[entry]]
        lower[row], result[row] = total, total + upper[row]
