"""A solution in the terminal."""

import math
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from bellmark.mdp.listing import Layout
from bellmark.mdp.solution import Solution

MOST_ROWS, MOST_TIES, MOST_TERMINALS, WIDEST_GRID = 120, 6, 20, 21
ARROWS = {(0, -1): "←", (0, 1): "→", (-1, 0): "↑", (1, 0): "↓", (-1, -1): "↖", (-1, 1): "↗", (1, -1): "↙", (1, 1): "↘"}


def describe(solution: Solution) -> Iterator[str]:
    mdp, layout = solution.mdp, solution.mdp.parts.layout
    yield heading(solution)
    yield ""
    gridded = layout is not None and max(layout.cells.shape) <= WIDEST_GRID
    yield from _grids(solution, layout) if layout and gridded else _table(solution)
    yield ""
    if solution.start_value is not None:
        yield f"Value from the start: {solution.start_value:,.6f}"
    if layout is None:
        count = int(mdp.is_terminal.sum())
        yield f"Terminal states: {mdp.named(mdp.is_terminal, MOST_TERMINALS) if count else 'none'}"
    if solution.settings.horizon and solution.schedule is not None and len(mdp.actions) > 1:
        yield "These are the first step's actions; --out and --json give every step's."
    if mdp.parts.time_limit and mdp.parts.time_limit != solution.settings.horizon:
        yield f"This ignores the environment's time limit; --horizon {mdp.parts.time_limit} counts it."
    bound = f"at most {_rounded_up(solution.error_bound)}" if math.isfinite(solution.error_bound) else "unknown"
    yield f"Error {bound}, by {solution.method} (iterations: {solution.iterations:,})."
    yield from (f"Notice: {notice}" for notice in (*mdp.notices, *solution.notices))


def heading(solution: Solution) -> str:
    if solution.evaluated or len(solution.mdp.actions) == 1:
        return f"Expected {solution.criterion}{' under the given policy' * solution.evaluated}"
    return f"{'Least' if solution.settings.minimize else 'Greatest'} expected {solution.criterion}"


def printable(name: object) -> str:
    """A name can hold anything, and a terminal would obey some of it."""
    text = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(name))
    return text if len(text) <= 40 else text[:39] + "…"


def _table(solution: Solution) -> Iterator[str]:
    mdp, choosing = solution.mdp, len(solution.mdp.actions) > 1
    rows = [["state", "value", *["bias"] * (solution.bias is not None)]]
    rows[0] += ["greedy action" if solution.evaluated else "action", "tied with"] if choosing else []
    for index, state in enumerate(mdp.states[:MOST_ROWS]):
        amounts = [solution.values[index], *([] if solution.bias is None else [solution.bias[index]])]
        rows.append([printable(state), *(f"{round(amount, 6) + 0.0:,.6f}" for amount in amounts)])
        if choosing:
            taken = None if mdp.is_terminal[index] else solution.policy[index]
            others = [printable(action) for action in solution.tied_in(index) if action != taken]
            more = [f"and {len(others) - MOST_TIES} more"] * (len(others) > MOST_TIES)
            rows[-1] += ["" if taken is None else printable(taken), ", ".join(others[:MOST_TIES] + more)]
    if choosing and not any(row[-1] for row in rows[1:]):
        rows = [row[:-1] for row in rows]
    yield from _aligned(rows, right=range(1, 2 + (solution.bias is not None)))
    if len(mdp.states) > MOST_ROWS:
        yield f"and {len(mdp.states) - MOST_ROWS:,} more states; --out saves them all."


def _grids(solution: Solution, layout: Layout) -> Iterator[str]:
    mdp, cells = solution.mdp, layout.cells.tolist()
    digits = 4 if abs(solution.values).max() <= 1 else 2

    def value(state: int) -> str:
        return "#" if state < 0 else f"{round(solution.values[state], digits) + 0.0:.{digits}f}"

    def arrows(state: int) -> str:
        if state < 0 or not moving[state]:
            return "#" if state < 0 else "·"
        return "".join(ARROWS.get(layout.moves[mdp.action_index(name)], "o") for name in solution.tied_in(state))

    moving = solution.mdp.has_future
    yield from _aligned([list(map(value, row)) for row in cells], right=range(len(cells[0])))
    if len(mdp.actions) > 1:
        yield f"\n{'Greedy' if solution.evaluated else 'Optimal'} actions"
        yield from _aligned([list(map(arrows, row)) for row in cells], right=())


def _aligned(rows: list[list[str]], right: Sequence[int]) -> Iterator[str]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = (gaps[place] + cell if place in right else cell + gaps[place] for place, cell in enumerate(row))
        yield "  ".join(cells).rstrip()


def _rounded_up(bound: float) -> str:
    """Two digits that are still a bound."""
    return (
        f"{bound:.1e}"
        if float(f"{bound:.1e}") >= bound
        else f"{bound + 10.0 ** math.floor(math.log10(bound)) / 20:.1e}"
    )
