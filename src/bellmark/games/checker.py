"""Trying a game out by random play. Every fault names its position."""

import time
from typing import Any

import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.games.game import Game, Position

SECONDS = 5


def examine(game: Game, games: int) -> dict[str, Any]:
    """Raises at the first fault, and otherwise says what it saw."""
    rng, deadline = np.random.default_rng(0), time.monotonic() + SECONDS
    with game.blamed("start"):
        if not np.array_equal(game.definition.start(), game.first_state):
            raise BellmarkError(
                f"The start of {game.name} differs from call to call. Games of chance are not supported."
            )
    if game.start().result is not None:
        raise game.start().fault("the game is over before it begins")
    if game.start().player:
        raise game.start().fault("player 0 must begin")
    if len({game.move_number(game.move_name(move)) for move in range(game.moves)}) < game.moves:
        raise BellmarkError(f"Two moves of {game.name} have the same name.")
    ends, extra_turns, recurs = list[Position](), False, False
    while len(ends) < games and (not ends or time.monotonic() < deadline):
        position, seen = game.start(), set()
        image, symmetry = position, len(ends) % len(game.cell_images)
        is_symmetric = _is_image(position, image, symmetry)  # Othello's start is not, under every symmetry.
        while position.result is None:
            _check(position)
            move = int(rng.choice(position.legal_moves))
            after = position.play(move)
            if not np.array_equal(after.state, position.play(move).state):
                raise position.fault(f"playing move {move} twice gave two states. Games of chance are not supported")
            if symmetry and is_symmetric:
                mirrored = int(game.move_images[symmetry, move])
                if mirrored not in image.legal_moves or not _is_image(after, image := image.play(mirrored), symmetry):
                    raise position.fault(f"after move {move}, its mirror image plays differently. Remove its symmetry")
            extra_turns |= after.result is None and after.player == position.player
            recurs |= after.state.tobytes() in seen
            seen.add(after.state.tobytes())
            position = after
        str(position)
        ends.append(position)
    return {
        "moves": game.moves,
        "observation": list(game.observed_shape),
        "symmetries": len(game.cell_images),
        "random_games": len(ends),
        "mean_length": round(float(np.mean([len(end.moves) for end in ends])), 1),
        "first_player_wins_draws_losses": [sum(end.result == result for end in ends) for result in (1, 0, -1)],
        "drawn_by_length": sum(Position(game, end.state).result is None for end in ends),
        "extra_turns": extra_turns,
        "positions_recur": recurs,
    }


def observed(position: Position) -> np.ndarray:
    game = position.game
    with game.blamed("observe", position):
        planes = np.asarray(game.definition.observe(position.state), np.float32)
    if planes.shape != game.observed_shape or not np.isfinite(planes).all():
        raise position.fault(f"observe must give finite numbers of shape {game.observed_shape}, as at the start")
    return planes.reshape(game.planes, game.cells)


def _check(position: Position) -> None:
    before, definition = position.state.copy(), position.game.definition
    twin = Position(position.game, position.state, position.moves)
    _ = observed(twin), twin.player, twin.legal_moves
    if not np.array_equal(before, position.state):
        raise Position(position.game, before, position.moves).fault("a method other than play changed the state")
    if hasattr(definition, "is_legal"):
        with position.game.blamed("is_legal", position):
            claimed = [move for move in range(position.game.moves) if definition.is_legal(position.state, move)]
        if claimed != position.legal_moves:
            raise position.fault("is_legal and legal disagree")


def _is_image(position: Position, image: Position, symmetry: int) -> bool:
    same_planes = np.allclose(observed(image)[:, position.game.cell_images[symmetry]], observed(position))
    return same_planes and position.result == image.result
