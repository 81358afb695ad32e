"""An Optuna study in a folder: what it is for, and its trials, which outlive any kill."""

import json
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, distribution_to_json
from optuna.trial import Trial, TrialState
from sqlalchemy.exc import SQLAlchemyError

from bellmark.core.errors import BellmarkError
from bellmark.core.seeding import draw_seed, generator
from bellmark.runs.folder import first_difference

FILE_NAME, TRIALS, NAME = "study.sqlite", "trials", "bellmark"
TRIALS_BEFORE_PRUNING = 4


class Study:
    """Scores are signed so that more is better."""

    def __init__(self, storage: optuna.storages.RDBStorage, space: dict[str, BaseDistribution], seed: int) -> None:
        self._storage, self._space, self._seed = storage, space, seed
        pruner = optuna.pruners.MedianPruner(n_startup_trials=TRIALS_BEFORE_PRUNING)
        self.optuna = optuna.create_study(
            storage=storage, pruner=pruner, study_name=NAME, direction="maximize", load_if_exists=True
        )

    def unfinished(self) -> list[Trial]:
        """Those that were under way when it stopped. Their runs continue."""
        study = self._storage.get_study_id_from_name(NAME)
        numbers = [trial.number for trial in self.trials(TrialState.RUNNING)]
        ids = [self._storage.get_trial_id_from_study_id_trial_number(study, number) for number in numbers]
        return [self._filled(Trial(self.optuna, one)) for one in ids]

    def ask(self) -> Trial:
        # One sampler would draw its first, random trials again after every restart.
        seed = draw_seed(generator(self._seed, "study", len(self.trials())))
        self.optuna.sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True)
        return self.optuna.ask(self._space)

    def trials(self, *states: TrialState) -> list[optuna.trial.FrozenTrial]:
        return self.optuna.get_trials(deepcopy=False, states=states or None)

    def _filled(self, trial: Trial) -> Trial:
        """A kill may have come between two of its draws."""
        for name, shape in self._space.items():
            if isinstance(shape, optuna.distributions.CategoricalDistribution):
                trial.suggest_categorical(name, shape.choices)
            elif isinstance(shape, optuna.distributions.IntDistribution):
                trial.suggest_int(name, shape.low, shape.high, log=shape.log)
            elif isinstance(shape, optuna.distributions.FloatDistribution):
                trial.suggest_float(name, shape.low, shape.high, log=shape.log)
        return trial


@contextmanager
def open_study(
    folder: Path, identity: dict[str, Any], space: dict[str, BaseDistribution], seed: int
) -> Iterator[Study]:
    """Refuses a study that was begun for something else. One whose trials all failed begins again."""
    path, verbosity = folder / FILE_NAME, optuna.logging.get_verbosity()
    identity = identity | {"search": {name: json.loads(distribution_to_json(one)) for name, one in space.items()}}
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        # Its own connection, since a URL cannot hold every folder's name.
        with closing(sqlite3.connect(path)) as connection:
            storage = optuna.storages.RDBStorage("sqlite://", engine_kwargs={"creator": lambda: connection})
            study = Study(storage, space, seed)
            if all("error" in trial.user_attrs and not trial.intermediate_values for trial in study.trials()):
                for trial in study.trials():
                    shutil.rmtree(folder / TRIALS / f"trial-{trial.number}", ignore_errors=True)
                optuna.delete_study(study_name=NAME, storage=storage)
                study = Study(storage, space, seed)
            if difference := first_difference(study.optuna.user_attrs.get("identity", identity), identity):
                raise BellmarkError(f"{folder} holds another study: {difference}. Use another --out.")
            study.optuna.set_user_attr("identity", identity)
            yield study
    except (sqlite3.Error, SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
        raise BellmarkError(f"Cannot use {path}: {str(error.__cause__ or error).splitlines()[0]}.") from error
    finally:
        optuna.logging.set_verbosity(verbosity)
