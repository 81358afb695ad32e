"""A log's context columns as the features of its models, a piece at a time so that memory stays small."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bellmark.bandits.log import Array, Categories, Log

PIECE = 16_384
SAMPLE = 20_000
# Numbers with no more values than this are categories; a category's rarer values share one feature.
FEW_VALUES, MOST_LEVELS, LEAST_ROWS = 8, 64, 10
ROWS_FOR_A_FEATURE = 50


class Levels(NamedTuple):
    """A column cut into groups of rows."""

    heading: str
    names: list[str]
    codes: Array


def pieces(rows: Array) -> Iterator[Array]:
    return (rows[start : start + PIECE] for start in range(0, len(rows), PIECE))


def sample(count: int, most: int = SAMPLE) -> Array:
    """Rows from all over the log, in order."""
    return np.arange(count) if count <= most else np.sort(np.random.default_rng(0).choice(count, most, replace=False))


class Features:
    """A constant, an indicator for each level of a category, and a line that bends at its quartiles for each number.

    If `is_rich` and the rows allow, there are also the products of pairs of columns. They never see an arm or reward.
    """

    def __init__(self, log: Log, is_rich: bool = False) -> None:
        some = sample(len(log))
        self.groups: list[Levels] = []
        self._categories: list[Levels] = []
        # By heading: the share of the rows whose category has no feature of its own.
        self.merged: dict[str, float] = {}
        # Each number's column, the range that it is clipped to, its mean and deviation there, and its knots.
        self._numbers: list[tuple[Array, float, float, float, float, Array]] = []
        for heading, column in log.contexts.items():
            if isinstance(column, Categories):
                self._add_category(heading, column)
            else:
                self._add_number(heading, column, some)
        self._pairs: list[tuple[int, int]] = []
        spans = self._spans()
        self.size = spans[-1].stop
        # Of a number, only its straight line enters a product.
        blocks = [span if place < len(self._categories) else span[:1] for place, span in enumerate(spans[1:])]
        pairs = [pair for two in itertools.combinations(blocks, 2) for pair in itertools.product(*two)]
        if is_rich and self.size + len(pairs) <= min(len(log) / ROWS_FOR_A_FEATURE, 600) / len(log.arms):
            self._pairs, self.size = pairs, self.size + len(pairs)

    def of(self, rows: Array) -> Array:
        """(features, rows)"""
        table, spans = np.zeros((self.size, len(rows))), iter(self._spans())
        table[next(spans).start] = 1
        for levels, span in zip(self._categories, spans, strict=False):
            np.equal(np.arange(1, len(span) + 1)[:, None], levels.codes[rows], out=table[span.start : span.stop])
        for (column, low, high, mean, deviation, knots), span in zip(self._numbers, spans, strict=True):
            line = np.nan_to_num((column[rows].clip(low, high) - mean) / deviation, copy=False)
            table[span.start] = line
            np.maximum(line - knots[:, None], 0, out=table[span.start + 1 : span.stop])
        for place, (first, second) in enumerate(self._pairs, self.size - len(self._pairs)):
            np.multiply(table[first], table[second], out=table[place])
        return table

    def places(self, rows: Array) -> Array:
        """(rows, dimensions): points that lie close if their contexts are alike."""
        table = self.of(rows)
        spans = [span if place < len(self._categories) else span[:1] for place, span in enumerate(self._spans()[1:])]
        return table[[0, *itertools.chain(*spans)]].T

    def _spans(self) -> list[range]:
        sizes = [1, *(len(levels.names) - 1 for levels in self._categories)]
        ends = list(itertools.accumulate(sizes + [1 + len(number[-1]) for number in self._numbers]))
        return list(itertools.starmap(range, itertools.pairwise([0, *ends])))

    def _add_category(self, heading: str, column: Categories) -> None:
        counts = np.bincount(column.codes, minlength=len(column.names))
        common = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
        common = common[counts[common] >= LEAST_ROWS]
        renumbered = np.full(len(counts), len(common), np.uint8)
        renumbered[common] = np.arange(len(common))
        names = [repr(column.names[code])[:60] if column.names[code] else "blank" for code in common]
        levels = Levels(heading, names + ["a rare value"] * (len(common) < len(counts)), renumbered[column.codes])
        self._categories.append(levels)
        self.groups.append(levels)
        if len(counts) > len(common) + 1:
            self.merged[heading] = 1 - counts[common].sum() / len(column.codes)

    def _add_number(self, heading: str, column: Array, some: Array) -> None:
        known = column[some][~np.isnan(column[some])]
        distinct = np.unique(known)
        if len(distinct) <= FEW_VALUES:
            codes = np.full(len(column), len(distinct), np.uint8)
            for code, value in enumerate(distinct):
                codes[column == value] = code
            self._add_category(heading, Categories([*(f"{value:g}" for value in distinct), ""], codes))
            return
        if (gaps := np.isnan(column)).any():
            self._add_category(heading, Categories(["given", ""], gaps.view(np.uint8)))
        # Clipped, so that a few wild values cannot set the scale.
        low, high = np.quantile(known, [0.001, 0.999], method="nearest")
        low, high = (low, high) if low < high else (distinct[0], distinct[-1])
        known = known.clip(low, high)
        mean, deviation = known.mean(), known.std() or 1.0
        knots = np.unique(np.quantile(known, [0.25, 0.5, 0.75]))[: 3 * (len(column) >= 10 * ROWS_FOR_A_FEATURE)]
        self._numbers.append((column, low, high, mean, deviation, (knots - mean) / deviation))
        edges = np.unique(np.quantile(known, [0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99]))
        names = [f"at most {edges[0]:g}", *(f"from {a:g} to {b:g}" for a, b in itertools.pairwise(edges))]
        codes = np.zeros(len(column), np.uint8)
        for edge in edges:
            codes += column > edge
        codes[gaps] = len(edges) + 1
        self.groups.append(Levels(heading, [*names, f"over {edges[-1]:g}", "blank"], codes))
