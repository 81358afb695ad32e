"""A game as native loops see it: states are rows of bytes, and one call does everything."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from bellmark.core.errors import BellmarkError, describe_exception
from bellmark.core.native import jitted
from bellmark.games.checker import observed
from bellmark.games.game import Game, Position
from bellmark.games.machine_code import FAULT, LEGAL, OBSERVE, OVER, PLAY, PLAYOUT, STATUS, machine_code

Array = np.ndarray


class Rules(NamedTuple):
    address: int
    cell_images: Array
    move_images: Array
    # Room for a mask, an observation as (planes, cells), and a state.
    mask: Array
    planes: Array
    spare: Array
    # Whether the game has failed, and the state that it failed in.
    failed: Array
    failed_in: Array

    @classmethod
    def of(cls, game: Game) -> Rules:
        room = np.zeros(game.moves, bool), np.zeros((game.planes, game.cells), np.float32), as_bytes(game.first_state)
        images = game.cell_images, game.move_images
        return cls(machine_code(game).address, *images, *room, np.zeros(1, bool), as_bytes(game.first_state))


def as_bytes(state: Array) -> Array:
    return state.reshape(-1).view(np.uint8).copy()


def raise_any_fault(game: Game, rules: Rules) -> None:
    """Native code only notes a fault. Asking the game again in Python finds the words for it."""
    if not rules.failed[0]:
        return
    code, rules.failed[0] = machine_code(game), False
    raised, code.raised = code.raised, None
    if raised is not None and not isinstance(raised, Exception):
        raise raised
    position = Position(game, rules.failed_in.view(game.first_state.dtype).reshape(game.first_state.shape).copy())
    for after in (position.play(move) for move in position.legal_moves):
        _ = after.legal_moves and after.player
    observed(position)
    cause = "it raised an exception in compiled code" if raised is None else f"it raised {describe_exception(raised)}"
    raise BellmarkError(f"{game.name} fails {position.place}, or on the way there: {cause}.") from raised


@intrinsic
def _call(_: Any, address: Any, operation: Any, state_at: Any, number: Any, out_at: Any) -> Any:
    """The C function at `address`. A pointer is passed as a 64-bit word."""

    def generate(context: Any, builder: Any, signature: Any, words: Any) -> Any:
        word = context.get_value_type(types.int64)
        return builder.call(builder.inttoptr(words[0], ir.FunctionType(word, [word] * 4).as_pointer()), words[1:])

    return types.int64(*[types.int64] * 5), generate


@jitted
def copy(source: Array, target: Array) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@jitted
def ask(rules: Rules, operation: int, state: Array, number: int, out: Array) -> int:
    """After a fault, every game is over and drawn, so that all loops end."""
    if not rules.failed[0]:
        answer: int = _call(rules.address, operation, state.ctypes.data, number, out.ctypes.data)  # type: ignore[call-arg]
        if answer != FAULT:
            return answer
        rules.failed[0] = True
        copy(state, rules.failed_in)
    return OVER if operation in (STATUS, PLAY, PLAYOUT) else 0 if operation == LEGAL else -1


@jitted
def observe(rules: Rules, state: Array, symmetry: int, out: Array) -> None:
    """`out` is (cells, planes), and may leave out the last planes."""
    ask(rules, OBSERVE, state, 0, rules.planes)
    for cell in range(out.shape[0]):
        image = rules.cell_images[symmetry, cell]
        for plane in range(out.shape[1]):
            out[image, plane] = rules.planes[plane, cell]
