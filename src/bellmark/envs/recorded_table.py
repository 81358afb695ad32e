"""Recorded episodes from a table with one row for each step."""

from pathlib import Path

import numpy as np

from bellmark.envs.recorded import Log, link_steps
from bellmark.mdp import from_table
from bellmark.mdp.assembly import ONLY_ACTION
from bellmark.tables.reader import open_table
from bellmark.tables.settings import TableSettings

COLUMNS = {
    "episode": ("episode", "episodeid", "episodenumber", "ep", "trajectory", "trajectoryid", "game", "run"),
    "step": ("step", "timestep", "stepnumber", "t"),
    "state": (*from_table.STATE, "observation", "obs"),
    "action": from_table.ACTION,
    "reward": from_table.COLUMNS["reward"],
}


def read_log(path: Path, settings: TableSettings) -> Log:
    with open_table(path, COLUMNS, ("episode", "state", "reward"), settings, context=("episode", "state")) as table:
        (_, (episode,)), (states, (state,)) = table.names("episode"), table.names("state")
        (reward,) = table.numbers("reward", blank=True)
        times = table.numbers("step")[0] if "step" in table else np.arange(len(state))
        order = np.lexsort((times, episode))
        goes_on = np.diff(episode[order], append=-1) == 0
        for row in order[1:][goes_on[:-1] & (np.diff(times[order]) == 0)][:1]:
            raise table.fault(int(row), "the episode has this step twice")
        for row in order[goes_on & np.isnan(reward[order])][:1]:
            raise table.fault(int(row), "the reward is blank, which only an episode's last row may be")
        actions, (action,) = table.names("action", blank="") if "action" in table else ([ONLY_ACTION], [0 * state])
        if "" in actions:
            for row in np.flatnonzero((action == actions.index("")) & ~np.isnan(reward))[:1]:
                raise table.fault(int(row), "the action is blank")
    return link_steps((states, actions), episode[order], state[order], action[order], reward[order])
