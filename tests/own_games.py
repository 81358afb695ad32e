"""Games as a user would write them."""

import numba
import numpy as np

FILE = __file__
TAKES = [1, 2, 3]


def is_round(stones):
    return stones % 4 == 0


class Nim:
    """Take 1 to 3 stones; whoever takes the last wins. A multiple of 4 is lost."""

    moves = 3

    def __init__(self, stones=10):
        self.stones = stones

    def start(self):
        return np.array([self.stones, 0])

    def player(self, state):
        return state[1]

    def legal(self, state):
        return np.arange(3) < state[0]

    def play(self, state, move):
        state[0] -= TAKES[move]
        state[1] = 1 - self.player(state)

    def result(self, state):
        return None if state[0] else 2 * state[1] - 1

    def observe(self, state):
        return (np.arange(self.stones + 1) == state[0]) * (1.0 + is_round(state[0]))

    def move_name(self, move):
        return f"take {move + 1}"


class PlainNim(Nim):
    def play(self, state, move):
        assert {"a set": "of things", 1: None}
        state[:] = state[0] - 1 - move, 1 - state[1]


class ExtraTurn(Nim):
    """Taking one stone earns another turn, so whoever moves can take them all."""

    def play(self, state, move):
        state[0] -= move + 1
        state[1] = state[1] if move == 0 and state[0] else 1 - state[1]


class Shuttle(Nim):
    """Move 0 passes, so positions recur. Move 1 resigns, and move 2 is never legal."""

    longest = 30

    def legal(self, state):
        return np.arange(3) < 2

    def play(self, state, move):
        state[0], state[1] = state[0] * (move == 0), 1 - state[1]

    def result(self, state):
        return None if state[0] else 1 - 2 * state[1]


class Stuck(Nim):
    def legal(self, state):
        return np.arange(3) < state[0] - 1


class RarelyStuck(Nim):
    """Only after ten single stones in a row, which random play does not find."""

    def start(self):
        return np.array([self.stones, 0, 0])

    def play(self, state, move):
        state[0], state[1], state[2] = state[0] - move - 1, 1 - state[1], state[2] + 1

    def legal(self, state):
        return (np.arange(3) < state[0]) & (state[2] < self.stones - 1)


class Copying(Nim):
    def play(self, state, move):
        return state - 1


class Meddling(Nim):
    def observe(self, state):
        state[1] = 0
        return np.zeros(3)


class Chancy(Nim):
    def play(self, state, move):
        state[0] = max(0, state[0] - np.random.default_rng().integers(1, 4))


class Lopsided(Nim):
    symmetry = "mirror"

    def observe(self, state):
        return np.full((1, 1, 3), state[0])


class Raising(Nim):
    def result(self, state):
        return None if 1 / int(state[0]) else 1


class Boolean(Nim):
    def result(self, state):
        return state[0] == 0


class Short(Nim):
    longest = 2


class Second(Nim):
    def start(self):
        return np.array([self.stones, 1])


class Listing(Nim):
    def observe(self, state):
        return [state[0], 1]


def make():
    return Listing()


@numba.njit
def overrun(state):
    state[2 if state[0] == 9 else 0] += 0


class Overrunning(Nim):
    def play(self, state, move):
        state[0], state[1] = state[0] - move - 1, 1 - state[1]
        overrun(state)
