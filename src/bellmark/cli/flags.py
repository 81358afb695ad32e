"""The flags that several commands share."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from bellmark.core.pairs import parse_pairs

ENV_HELP = "A Gymnasium id, such as CartPole-v1 or ALE/Pong-v5, or path/file.py:Name."
GAME_TOO = "Or a game, such as connect4 or gomoku:8x8x5."

Json = Annotated[bool, Parameter(name="--json", negative=(), help="Print the result as one JSON object.")]
Env = Annotated[str, Parameter(help=f"{ENV_HELP} {GAME_TOO}")]
OtherEnv = Annotated[str | None, Parameter(help=f"Where to play, if not the id that it was trained on. {ENV_HELP}")]
EnvArgs = Annotated[
    list[str] | None,
    Parameter(name="--env-arg", help="KEY=VALUE, passed when the environment or game is made. Repeatable."),
]
Network = Annotated[str | None, Parameter(help="Your own network, as path/file.py:Name.")]
OwnCode = Annotated[
    str | None,
    Parameter(name=["--network", "--features"], help="The network or features that it was trained with, if your own."),
]
RunOrFile = Annotated[str, Parameter(help="A run folder or an agent file.")]


@Parameter(name="*")
@dataclass
class Reading:
    columns: Annotated[
        list[str] | None, Parameter(name="--column", help="OURS=YOURS, such as reward=profit. Repeatable.")
    ] = None
    sheet: Annotated[str | None, Parameter(help="The workbook's sheet, if several hold such a table.")] = None
    encoding: Annotated[str | None, Parameter(help="The table's text encoding. Detected unless given.")] = None
    decimal: Annotated[
        Literal[".", ","] | None, Parameter(help="The decimal mark, if the numbers can be read both ways.")
    ] = None

    def given(self) -> dict[str, Any]:
        values = vars(self) | {"columns": parse_pairs(self.columns, "--column")}
        return {name: value for name, value in values.items() if value}
