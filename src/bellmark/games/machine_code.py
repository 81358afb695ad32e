"""A game as one C function, so that the search is compiled once and serves every game.

Methods in Numba's subset are compiled, with `self` as a namespace of constants. Any others are called back in Python.
"""

import ctypes
import inspect
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import numba
import numpy as np
from numba import carray, types
from numba.extending import register_jitable

from bellmark.core import draws
from bellmark.core.draws import below
from bellmark.core.fingerprints import digest, is_installed
from bellmark.games.game import Game

STATUS, PLAY, LEGAL, WINNING, OBSERVE, PLAYOUT = range(6)
# A status is the player to move, or OVER plus the result for player 0.
OVER, FAULT = 3, -9
GUESSES = 24
SIGNATURE = types.int64(types.int64, types.voidptr, types.int64, types.voidptr)
CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p)

# Each game gets copies of the next four functions, in which these names are its own.
GAME: Any = None
SHAPE: Any = None
DTYPE: Any = None
MOVES = OBSERVED = 0
HAS_IS_LEGAL = False
is_legal: Any = None


def status(state: np.ndarray) -> int:
    result = GAME.result(state)
    if result is None:
        player = int(GAME.player(state))
        return player if 0 <= player <= 1 else FAULT
    return OVER + int(result) if -1 <= result <= 1 else FAULT


def random_move(state: np.ndarray, stream: np.ndarray) -> int:
    for _ in range(GUESSES if HAS_IS_LEGAL else 0):
        move = below(stream, MOVES)
        if is_legal(state, move):
            return move
    legal, count = GAME.legal(state), 0
    for move in range(MOVES):
        count += 1 if legal[move] else 0
    skipped = below(stream, count)
    for move in range(MOVES):
        skipped -= 1 if legal[move] else 0
        if skipped < 0:
            return move
    return FAULT


def perform(operation: int, state_at: Any, number: int, out_at: Any) -> int:
    state = carray(state_at, SHAPE, DTYPE)
    if operation == PLAYOUT:  # It uses up the state, and stops as a draw after `number` moves.
        stream, now = carray(out_at, 1, np.uint64), status(state)
        for _ in range(number):
            if not 0 <= now <= 1:
                break
            move = random_move(state, stream)
            if move == FAULT:
                return FAULT
            GAME.play(state, move)
            now = status(state)
        return OVER if 0 <= now <= 1 else now
    if operation == OBSERVE:
        planes, seen = carray(out_at, OBSERVED, np.float32), np.asarray(GAME.observe(state)).ravel()
        for index in range(OBSERVED):
            planes[index] = seen[index]
        return 0
    if operation == LEGAL:
        mask, legal, count = carray(out_at, MOVES, np.bool_), GAME.legal(state), 0
        for move in range(MOVES):
            mask[move] = legal[move] != 0
            count += 1 if legal[move] else 0
        return count if count else FAULT
    if operation == WINNING:  # A move in the mask that wins at once, or -1.
        mask, won, trial = carray(out_at, MOVES, np.bool_), OVER + 1 - 2 * status(state), state.copy()
        flat, kept = trial.reshape(trial.size), state.reshape(state.size)
        for move in range(MOVES):
            if mask[move]:
                for index in range(len(flat)):
                    flat[index] = kept[index]
                GAME.play(trial, move)
                if status(trial) == won:
                    return move
        return -1
    if operation == PLAY:
        GAME.play(state, number)
    return status(state)


def guarded(operation: int, state_at: Any, number: int, out_at: Any) -> int:
    try:
        return perform(operation, state_at, number, out_at)
    except Exception:
        return FAULT


class MachineCode:
    """`address` is that of `guarded`, or of a callback that does the same."""

    def __init__(self, game: Game) -> None:
        # Why it is not compiled, if it is not; and what the last callback raised.
        self.obstacle: str | None = None
        self.raised: BaseException | None = None
        try:
            with warnings.catch_warnings(action="ignore"):
                self._function: Any = _compiled(game)
            self.address: int = self._function.address
        except Exception as error:  # Numba refuses code in many ways, and none of them should stop the game.
            if game.spec is not None:
                raise
            self.obstacle, self._function = _first_reason(error), CALLBACK(self._callback(game))
            self.address = ctypes.cast(self._function, ctypes.c_void_p).value or 0

    def _callback(self, game: Game) -> Callable[..., int]:
        names = _own_names(game, game.definition, getattr(game.definition, "is_legal", None), lambda copy: copy)
        rng = np.random.default_rng()

        def seeded_below(stream: np.ndarray, count: int) -> int:
            return int(rng.random() * count)

        def call(operation: int, state_at: int, number: int, out_at: int) -> int:
            try:
                if operation == PLAYOUT:  # NumPy draws several times faster than our stream does when interpreted.
                    stream = _view(out_at, 1, np.uint64)
                    stream += draws.GOLDEN
                    rng.bit_generator.state = np.random.PCG64(int(stream[0])).state
                return int(names["perform"](operation, state_at, number, out_at))
            except BaseException as error:
                self.raised = self.raised or error
                return FAULT

        names |= {"carray": _view, "below": seeded_below}
        return call


# Native loops hold only an address, so the code must live as long as its game does.
_made: WeakKeyDictionary[Game, MachineCode] = WeakKeyDictionary()


def machine_code(game: Game) -> MachineCode:
    return _made.get(game) or _made.setdefault(game, MachineCode(game))


def _view(address: int, shape: Any, dtype: Any) -> np.ndarray:
    size = (shape if isinstance(shape, int) else int(np.prod(shape))) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, (ctypes.c_char * size).from_address(address))


def _own_names(game: Game, own: Any, own_is_legal: Any, prepare: Callable[[Any], Any]) -> dict[str, Any]:
    constants = {"SHAPE": game.first_state.shape, "DTYPE": game.first_state.dtype.type, "MOVES": game.moves}
    constants |= {"OBSERVED": game.planes * game.cells}
    names = globals() | constants | {"GAME": own, "HAS_IS_LEGAL": own_is_legal is not None}
    names["is_legal"] = own_is_legal or prepare(_copy(_never, names))
    for function in (status, random_move, perform):
        names[function.__name__] = prepare(_copy(function, names))
    return names


def _never(_state: np.ndarray, _move: int) -> bool:
    return False


def _copy(function: Any, names: dict[str, Any]) -> FunctionType:
    return FunctionType(function.__code__, names, function.__name__, function.__defaults__, function.__closure__)


def _compiled(game: Game) -> Any:
    """Only our own games are kept on the disk, since the user's may depend on anything."""
    definition, is_ours = game.definition, game.spec is not None
    files = (__file__, draws.__file__, inspect.getfile(type(definition))) if is_ours else ()
    tag = digest(repr((game.spec or id(game), [Path(file).read_bytes() for file in files])).encode())
    own = ModuleType(f"game_{tag}")
    copies: dict[Any, FunctionType] = {}

    def prepare(function: FunctionType) -> FunctionType:
        # Machine code from the cache is linked by name, so no two games may share one.
        function.__qualname__ = f"{function.__name__}_{tag}"
        return register_jitable(boundscheck=not is_ours, forceinline=is_ours)(function)

    def with_helpers(function: Any) -> Any:
        """A copy in which the plain functions that it names can be compiled too."""
        if function not in copies:
            names = dict(function.__globals__)
            copies[function] = prepare(_copy(function, names))
            for name in names.keys() & set(function.__code__.co_names):
                value = getattr(names[name], "py_func", names[name])  # The user's own njit checks no bounds.
                is_helper = isinstance(value, FunctionType) and not is_installed(Path(value.__code__.co_filename))
                names[name] = with_helpers(value) if is_helper else _frozen(names[name])
        return copies[function]

    def bound(method: Any) -> FunctionType:
        def call(*arguments: Any) -> Any:
            return method(own, *arguments)

        call.__name__ = f"bound_{method.__name__}"
        return prepare(call)  # type: ignore[arg-type]

    for name in (name for name in dir(definition) if not name.startswith("__")):
        value = getattr(value := getattr(definition, name), "py_func", value)
        if inspect.ismethod(value):
            value = bound(with_helpers(value.__func__))
        elif isinstance(value, FunctionType):
            value = with_helpers(value)
        setattr(own, name, _frozen(value))
    entry = _copy(guarded, _own_names(game, own, getattr(own, "is_legal", None), prepare))
    entry.__qualname__ = f"guarded_{tag}"
    return numba.cfunc(SIGNATURE, cache=is_ours)(entry)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if type(value) is list else value


def _first_reason(error: Exception) -> str:
    """The innermost of Numba's nested complaints, and the user's line that it is about."""
    innermost = re.split(r"Failed in nopython mode pipeline.*|raised a specific error:", str(error))[-1]
    reasons = [line.strip() for line in innermost.splitlines() if line.strip()] or [type(error).__name__]
    places = re.findall(r'File "([^"]+)", line (\d+)', str(error))
    own = [f" ({Path(file).name}, line {line})" for file, line in places if not is_installed(Path(file).resolve())]
    return f"{reasons[0]:.200}{own[0] if own else ''}"
