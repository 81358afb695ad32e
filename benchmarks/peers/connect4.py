"""connect4.py GAME...: for each string of columns from 1, the exact result for the side that has just moved."""

import json
import sys

import bitbully

SOLVER = bitbully.BitBully()


def result(columns):
    board = bitbully.Board("".join(str(int(column) - 1) for column in columns))
    if board.is_game_over():
        return int(board.has_win())
    score = SOLVER.mtdf(board)
    return (score < 0) - (score > 0)


print(json.dumps({"results": list(map(result, sys.argv[1:]))}))
