"""python -m benchmarks [SUITE ...]"""

import sys

from benchmarks import (
    atari,
    bandits,
    breaking,
    classic,
    control,
    exact,
    experiments,
    games,
    gpu,
    memory,
    studio,
    survey,
    tabular,
    waits,
)
from benchmarks.harness import describe_machine

SUITES = (
    *(exact.sparse, exact.dense, exact.tables),
    *(tabular.taxi, tabular.traces, tabular.car, tabular.cliff, tabular.defaults),
    *(classic.cartpole, classic.until, classic.puckworld),
    *(control.scores, control.zoo, control.cheetah, control.thrust, control.plants),
    *(bandits.testbed, bandits.live, bandits.estimates, bandits.logs),
    *(experiments.sweeps, experiments.intervals, gpu.cuda_pong, gpu.cuda_rates, studio.pages),
    *(survey.survey, waits.commands, waits.acting, waits.stalls, memory.memory, breaking.kills),
    *(atari.nature, atari.nature_curve, atari.pong, atari.pong_half, atari.sticky, atari.games, atari.unseen),
    *(games.uct, games.engine, games.selfplay, games.tictactoe, games.small),
    *(games.gomoku, games.gomoku_half, games.connect4, games.large),
)
BY_NAME = {suite.__name__: suite for suite in SUITES}

if unknown := set(sys.argv[1:]) - BY_NAME.keys():
    sys.exit(f"Unknown suites {sorted(unknown)}. Choose from: {', '.join(BY_NAME)}.")
for name in sys.argv[1:] or BY_NAME:
    print(f"{name}: {BY_NAME[name].__doc__}\n  on {describe_machine()}", flush=True)
    BY_NAME[name]()
