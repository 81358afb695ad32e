"""Trains one run in many lives, each killed at the next point at which a checkpoint touches the disk."""

import os
import signal
import sys
from itertools import count
from pathlib import Path

import probes

import bellmark as bm

SETTINGS = {"steps": 600, "replay_size": 300, "prioritised": True, "evaluate_every": 100, "evaluation_episodes": 1}


def die_at(call_number):
    calls = count()

    def deadly(function):
        def call(*arguments, **keywords):
            if next(calls) == call_number:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*arguments, **keywords)

        return call

    os.fsync, Path.unlink = deadly(os.fsync), deadly(Path.unlink)


if __name__ == "__main__":
    bm.train("dqn", probes.Drift, out="unbroken", threads=1, **SETTINGS)
    for life in count():
        if os.fork() == 0:
            die_at(life)
            bm.train("dqn", probes.Drift, out="broken", threads=1, checkpoint_seconds=0, **SETTINGS)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.wait()[1])
        if status != -signal.SIGKILL:
            print(life)
            sys.exit(status)
