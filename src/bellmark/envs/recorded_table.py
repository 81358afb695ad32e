"""Recorded episodes from a table with one row for each step."""

import warnings
from pathlib import Path

import numpy as np

from bellmark.core.errors import Notice
from bellmark.envs.recorded import Log, link_steps
from bellmark.mdp import from_table
from bellmark.mdp.listing import ONLY_ACTION
from bellmark.tables.reader import Table, open_table
from bellmark.tables.settings import TableSettings

Array = np.ndarray
COLUMNS = {
    "episode": ("episode", "episodeid", "episodenumber", "ep", "trajectory", "trajectoryid", "game"),
    "step": ("step", "timestep", "stepnumber", "t"),
    "state": (*from_table.STATE, "observation", "obs"),
    "action": from_table.ACTION,
    "reward": from_table.COLUMNS["reward"],
    "next_state": (*from_table.COLUMNS["next_state"], "nextobservation", "nextobs"),
    "terminated": ("terminated", "terminal", "isterminal"),
    "truncated": ("truncated", "timeout", "timelimit"),
    "done": ("done", "isdone"),
}


def read_log(path: Path, settings: TableSettings) -> Log:
    with open_table(path, COLUMNS, ("episode", "state", "reward"), settings, context=("episode", "state")) as table:
        (_, (episode,)), (states, (state,)) = table.names("episode"), table.names("state")
        (reward,) = table.numbers("reward", blank=True)
        order = _playing_order(table, episode)
        is_last = np.empty(len(order), bool)
        is_last[order] = np.diff(episode[order], append=-1) != 0
        _refuse(table, ~is_last & np.isnan(reward), "the reward is blank, which only an episode's last row may be")
        actions, (action,) = table.names("action", blank=True) if "action" in table else ([ONLY_ACTION], [0 * state])
        if "" in actions:
            _refuse(table, (action == actions.index("")) & ~np.isnan(reward), "the action is blank")
            action = action - (action > actions.index(""))  # Rows without a reward are no steps, and have no action.
            actions.remove("")
        columns = [column[order] for column in (episode, state, action, reward)]
        if (cut := _cut_short(table, is_last) & ~np.isnan(reward)).any():
            # Each gets one more row, without a reward, for the state in which it stopped.
            if "next_state" not in table:
                _refuse(table, cut, "the episode was cut short, and there is no next_state column to say where")
            states, (_, successor) = table.names("state", "next_state", blank=True)
            if "" in states:
                _refuse(
                    table, cut & (successor == states.index("")), "the episode was cut short, and next_state is blank"
                )
            places = np.flatnonzero(cut[order])
            added = (episode[order[places]], successor[order[places]], 0, np.nan)
            columns = [np.insert(column, places + 1, more) for column, more in zip(columns, added, strict=True)]
    for notice in table.notices:
        warnings.warn(notice, Notice, stacklevel=3)
    return link_steps((states, actions), *columns)


def _playing_order(table: Table, episode: Array) -> Array:
    mend = "Give each episode a name of its own"
    if "step" not in table:
        returning = np.diff(episode, prepend=0) < 0  # Episodes are numbered as they first appear.
        _refuse(table, returning, f"the episode comes again after others. {mend}, or order its rows by a step column")
        return np.arange(len(episode))
    (times,) = table.numbers("step")
    order, twice = np.lexsort((times, episode)), np.zeros(len(episode), bool)
    twice[order[1:]] = (np.diff(episode[order]) == 0) & (np.diff(times[order]) == 0)
    _refuse(table, twice, f"the episode has this step twice. {mend}")
    return order


def _cut_short(table: Table, is_last: Array) -> Array:
    """The last rows of episodes that the table's flags show not to have terminated."""
    flags = {name: from_table.flags(table, name) for name in ("terminated", "truncated", "done") if name in table}
    for name, raised in flags.items():
        _refuse(table, raised & ~is_last, f"it is marked {name}, and yet its episode goes on")
    if "terminated" in flags:
        return is_last & ~flags["terminated"]
    return is_last & (flags.get("truncated", False) | ~flags.get("done", is_last))


def _refuse(table: Table, rows: Array, problem: str) -> None:
    if rows.any():
        raise table.fault(int(rows.argmax()), problem)
