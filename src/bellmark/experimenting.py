"""The Python interface to many runs, and to other programs: sweep, tune, compare and export."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bellmark.api import PathLike, pass_on
from bellmark.core.errors import BellmarkError, import_extra
from bellmark.core.files import user_path
from bellmark.core.pairs import user_dict
from bellmark.experiments import comparison
from bellmark.experiments import sweep as sweeps
from bellmark.experiments.settings import Measure, Tuning
from bellmark.reports import comparison_files
from bellmark.runs.progress import Display

if TYPE_CHECKING:
    from bellmark.experiments.tune import Tuned


def sweep(
    plan: PathLike | None = None,
    *,
    out: PathLike,
    algorithms: str | Sequence[str] | None = None,
    envs: Any = None,
    grid: Mapping[str, Any] | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> sweeps.Sweep:
    """Trains and scores each combination on several seeds. Repeating the call does only what is missing.

    Args:
        plan: A .toml file or a suite's name, whose keys the other arguments override.
        out: The folder for all the runs.
        algorithms, envs: One, or a list.
        grid: By setting, a list of values to try or one to keep. `ppo.clip` is for one algorithm, and `env.size` is
            an argument of the environment.
        settings: The budgets, `seeds`, `ray` and the other flags of `bellmark sweep`.

    The result has `scores` and `failures`, each by run folder. A run that fails raises nothing.
    """
    given = {"algorithms": algorithms, "envs": envs, "set": user_dict(grid, "grid"), "out": user_path(out), **settings}
    with Display(progress) as display:
        done = sweeps.run(sweeps.described(plan, given), display)
    pass_on(done.signal, KeyboardInterrupt())
    return done


def tune(
    algorithm: str,
    env: Any,
    *,
    out: PathLike,
    search: Mapping[str, Any] | None = None,
    fixed: Mapping[str, Any] | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> Tuned:
    """Searches for settings, and saves the best as a preset. Repeating the call continues the study.

    Args:
        out: The study's folder.
        search: By setting, a range as a tuple or choices as a list. By default, the settings that usually matter.
        fixed: Settings to keep, a `preset` to start from, and the environment's arguments as `env.NAME`.
        settings: The budgets, `trials`, `seeds`, `ray` and the other flags of `bellmark tune`.

    The result has `preset`, `winner`, `trials`, and the `folders` of the runs on fresh seeds, for `compare`.
    """
    import_extra("optuna", "tune")
    from bellmark.experiments import tune as tuning

    search, fixed = user_dict(search, "search"), user_dict(fixed, "fixed")
    with Display(progress) as display:
        done = tuning.run(algorithm, env, search, fixed, Tuning(**settings), user_path(out), display)
    pass_on(done.signal, KeyboardInterrupt())
    return done


def compare(
    *runs: PathLike | Sequence[PathLike],
    out: PathLike | Sequence[PathLike] = (),
    envs: Any = (),
    network: Any = None,
    scales: Mapping[str, Sequence[float]] | str | None = None,
    progress: bool | None = None,
    **measure: Any,
) -> comparison.Comparison:
    """Groups the runs in or under these folders by method and environment, and says which methods are better.

    Args:
        out: Files to write: .html, .png, .svg, .pdf or .csv.
        envs, network: Your own environments, and network or features, for runs that have no score yet.
        scales: By environment, the scores that count as 0 and 1; or "observed". Pooling needs one, except in Atari.
        measure: `metric`, `minimise`, `score_episodes` or `protocol`.
    """
    folders = [user_path(run) for given in runs for run in sweeps.several(given)]
    if not folders:
        raise BellmarkError("Name at least one folder of runs to compare.")
    files = [comparison_files.checked(user_path(file)) for file in sweeps.several(out)]
    with Display(progress) as display:
        found = comparison.compare(folders, Measure(**measure), display, sweeps.several(envs), network, scales)
        for file in files:
            display.show(1, f"Writing {file}")
            comparison_files.write(found, file)
    return found
