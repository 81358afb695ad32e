"""One sitting of a run, from a request to its outcome: a new run, or the next part of one on the disk."""

from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bellmark.core import user_code
from bellmark.core.agent_file import AgentRecord
from bellmark.core.errors import BellmarkError, import_extra
from bellmark.core.files import reading
from bellmark.core.fingerprints import data_digest
from bellmark.core.protocols import Notify
from bellmark.core.settings import AlgorithmSettings
from bellmark.given import open_given
from bellmark.registry import find_algorithm
from bellmark.runs import folder as run_folder
from bellmark.runs.budget import Budget
from bellmark.runs.driver import Driver
from bellmark.runs.options import RunOptions
from bellmark.runs.plan import Plan, Setup, Spreading
from bellmark.runs.progress import Display
from bellmark.runs.run_files import Outcome, RunFiles
from bellmark.runs.selection import Selection
from bellmark.runs.trainer import is_singled_out


@dataclass(frozen=True)
class Request:
    typed: AlgorithmSettings
    env: Any
    budget: Budget
    options: RunOptions
    env_args: dict[str, Any] = field(default_factory=dict)
    network: Any = None
    start_from: Path | None = None
    out: Path | None = None
    # Whether a run without `out` gets a folder named after it, or none.
    default_out: bool = False
    # How much of the budget to use for now. Schedules still run over the whole.
    share: float = 1.0

    @property
    def own_code(self) -> Any:
        """The user's network or features, as they named them, which the agent needs in order to act."""
        features = getattr(self.typed, "features", None)
        is_own = callable(features) or (isinstance(features, str) and user_code.names_a_file(features))
        return features if is_own and self.network is None else self.network

    def budget_under(self, default: Budget) -> Budget:
        return (default if self.budget.is_empty else self.budget).times(self.share)


@dataclass(frozen=True)
class Sitting:
    outcome: Outcome
    out: Path | None
    plan: Plan
    # Whether a signal that stopped it was for this run, and not for the other seeds of its command.
    singled_out: bool = False


def prepare(request: Request, notify: Notify) -> Setup:
    """Opens all that the request names."""
    options = request.options
    if options.tensorboard:
        if request.out is None and not request.default_out:
            raise BellmarkError("TensorBoard's files go in the run folder, so tensorboard needs out.")
        import_extra("tensorboard", "tensorboard")
    if options.ray is not None and request.typed.algorithm != "alphazero":
        raise BellmarkError("Only alphazero spreads one run over Ray. For many runs, give --ray to sweep or tune.")
    return Setup(
        find_algorithm(request.typed.algorithm).part("source")(request.env, request.env_args),
        options.seed,
        options.device,
        notify,
        None if request.network is None else user_code.resolve(request.network),
        None if request.start_from is None else AgentRecord.read(run_folder.agent_path(request.start_from)),
        open_given(request.typed),
        None if options.ray is None else Spreading(options.ray, request.env, request.env_args),
    )


def run(request: Request, display: Display, started: float, setup: Setup | None = None) -> Sitting:
    algorithm, options = find_algorithm(request.typed.algorithm), request.options
    setup = setup or prepare(request, display.notice)
    identity = identity_of(request, setup)
    out = request.out or (run_folder.default_folder(identity) if request.default_out else None)
    with ExitStack() as stack:
        stored = None if out is None else stack.enter_context(run_folder.claim(out, identity))
        if out is not None and stored is not None:
            with reading(out / run_folder.SETTINGS):
                plan = Plan.from_json(
                    stored["resolved"], find_algorithm(stored["resolved"]["algorithm"]).settings_class
                )
        else:
            plan = algorithm.part("plan")(request.typed, options.preset, request.budget, setup)
        algorithm = find_algorithm(plan.settings.algorithm)
        budget = request.budget_under(plan.default_budget)
        if budget.until is not None:
            plan.settings.check_until(budget.until)
        files = None if out is None else RunFiles(out, options)
        if files is not None and (outcome := files.finished(budget)):
            return Sitting(outcome, out, plan)
        place = "" if out is None else f", in {out}"
        display.remark(f"{request.typed.algorithm} on {setup.source.name}, preset {plan.preset}{place}")
        if plan.why is not None:
            display.notice(f"auto picked {plan.settings.algorithm} with the preset {plan.preset}, since {plan.why}.")
        learner = stack.enter_context(closing(algorithm.part("learner")(plan.settings, setup)))
        if out is not None and stored is None:
            # Only now, so that a run which was refused leaves nothing behind to bind the next command.
            run_folder.write_settings(out, identity, resolved=plan.to_json(learner.settings))
        selection = Selection(plan.settings, options.seed)
        outcome = Driver(learner, selection, budget, plan.horizon, files, display, started).run()
        return Sitting(outcome, out, plan, out is not None and is_singled_out(out))


def identity_of(request: Request, setup: Setup) -> dict[str, Any]:
    """All that must stay the same for a command to continue a run."""
    weights = None
    if setup.start_from is not None:
        weights = data_digest(setup.start_from.tensors)
    return {
        "algorithm": request.typed.algorithm,
        "environment": setup.source.identity,
        "seed": request.options.seed,
        "preset": request.options.preset,
        "typed": request.typed.typed(),
        "network": setup.network and {"name": setup.network.name, "code": setup.network.digest},
        "starting_weights": weights,
        **{name: {"code": given.digest} for name, given in setup.given.items()},
    }
