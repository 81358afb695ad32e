"""An agent for another program: a network as ONNX, and a table as a table."""

import os
from collections.abc import Mapping
from typing import Any

from bellmark.core.errors import BellmarkError
from bellmark.core.files import user_path
from bellmark.core.pairs import user_dict
from bellmark.given import as_agent
from bellmark.runs.agents import plays_a_game

TABLES = (".csv", ".tsv", ".xlsx")


def export(
    agent: Any,
    out: str | os.PathLike[str],
    *,
    network: Any = None,
    game: Any = None,
    env_args: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Writes an agent, or that of a run or file, to a .onnx, .csv, .tsv or .xlsx file.

    A `network` or a `game` of your own must be named again. Returns the graph's `inputs` and `outputs`, or the table's
    `rows` and `columns`.
    """
    if (path := user_path(out)).suffix.lower() not in (".onnx", *TABLES):
        raise BellmarkError(f"{path} must end in .onnx for a network, or in {', '.join(TABLES)} for a table.")
    agent = as_agent(agent, network)
    has_network = hasattr(agent, "network") or plays_a_game(agent)
    if has_network != (path.suffix.lower() == ".onnx"):
        kind = "is a network, so out must end in .onnx" if has_network else "has no network, so out must end in .csv"
        raise BellmarkError(f"This agent {kind}.")
    if has_network:
        from bellmark.reports import onnx_files

        return onnx_files.write(agent, path, game, user_dict(env_args, "env_args"))
    from bellmark.reports.policy_tables import columns_of
    from bellmark.tables import writer

    writer.write(path, columns := columns_of(agent))
    return {"rows": len(columns["value"]), "columns": list(columns)}
