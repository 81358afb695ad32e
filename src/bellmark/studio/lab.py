"""The lab: solvers, learners and bandit rules, which the page steps."""

import functools
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from fastapi import APIRouter
from pydantic import Field, NonNegativeInt

from bellmark.bandits.settings import CONTEXTUAL, RULES
from bellmark.core.errors import BellmarkError, unknown_name
from bellmark.envs.worlds import WORLDS
from bellmark.mdp.solving import METHODS
from bellmark.registry import GROUPS, find_algorithm
from bellmark.stepping.bandits import BanditStepper
from bellmark.stepping.learners import LearnerStepper
from bellmark.stepping.solvers import SolverStepper
from bellmark.studio import fileless, scenes
from bellmark.studio.answers import Answer, Question

router = APIRouter(prefix="/lab")
OWN_GRID = "bellmark/Grid-v0"
# Too large to sweep by eye; without a model; without rewards; and drawn on the page.
LEFT_OUT = ("bellmark/CarRental-v0", "bellmark/BlackjackDeck-v0", "bellmark/StudentChain-v0", OWN_GRID)
SHOWN_WORLDS = {
    name: summary for name, (summary, entry, _) in WORLDS.items() if ".finite." in entry and name not in LEFT_OUT
}
EVALUATING = ("iterative", "direct")
MOST_KEPT, MOST_STEPS, LONGEST_SIDE = 16, 100_000, 30

Side = Field(min_length=1, max_length=LONGEST_SIDE)


class Drawing(Question):
    cells: Annotated[list[Annotated[list[Annotated[str, Field(pattern=r"^\S{1,20}$")]], Side]], Side]
    wind: list[int] = []  # noqa: RUF012
    step_reward: float = -1
    slip: float = 0
    king: bool = False


class Experiment(Question):
    kind: Literal["solver", "learner", "bandit"]
    method: str
    world: str = ""
    drawing: Drawing | None = None
    means: Annotated[list[float], Field(max_length=10)] = []  # noqa: RUF012
    gamma: float | None = None
    seed: NonNegativeInt = 0
    settings: dict[str, str] = {}  # noqa: RUF012


class Stride(Question):
    steps: Annotated[int, Field(ge=0, le=MOST_STEPS)] = 1
    # For a learner: stop sooner, once this many episodes have ended.
    episodes: NonNegativeInt | None = None


@dataclass(frozen=True)
class Bench:
    stepper: Any
    scene_of: Callable[[Any], dict[str, Any]]
    lock: threading.Lock = field(default_factory=threading.Lock)


_benches: dict[str, Bench] = {}


@router.get("/choices")
def choices() -> Answer:
    learners = {title: GROUPS[title] for title in ("Prediction", "Control", "Models")}
    return Answer(
        {
            "worlds": SHOWN_WORLDS,
            "solvers": {name: name in EVALUATING for name in METHODS},
            "learners": {title: {name: group[name].summary for name in group} for title, group in learners.items()},
            "rules": {name: rule._asdict() for name, rule in RULES.items() if name not in CONTEXTUAL},
            "longest_side": LONGEST_SIDE,
        }
    )


@router.post("")
def begin(asked: Experiment) -> Answer:
    bench = _bench_for(asked)
    _benches[key := secrets.token_hex(8)] = bench
    for stale in list(_benches)[:-MOST_KEPT]:
        _benches.pop(stale, None)
    return Answer({"key": key, "scene": bench.scene_of(bench.stepper.view)})


@router.post("/{key}")
def step(key: str, stride: Stride) -> Answer:
    if (bench := _benches.pop(key, None)) is None:
        raise BellmarkError("The studio no longer holds this experiment. Press Reset.")
    _benches[key] = bench
    with bench.lock:
        if stride.episodes is not None and isinstance(bench.stepper, LearnerStepper):
            return Answer(bench.scene_of(bench.stepper.play(stride.episodes, stride.steps)))
        return Answer(bench.scene_of(bench.stepper.step(stride.steps)))


def _bench_for(asked: Experiment) -> Bench:
    if asked.kind == "bandit":
        rule = asked.method + ":" + ",".join(f"{name}={value}" for name, value in asked.settings.items())
        return Bench(BanditStepper(rule, asked.means, seed=asked.seed), scenes.of_bandit)
    env, arguments = asked.world, {}
    if asked.drawing is not None:
        env, arguments = OWN_GRID, asked.drawing.model_dump(exclude={"cells"})
        arguments["map"] = [" ".join(row) for row in asked.drawing.cells]
    elif env not in SHOWN_WORLDS:
        raise unknown_name("world", env, SHOWN_WORLDS)
    scene_of = functools.partial(scenes.of_world, env=env)
    if asked.kind == "solver":
        policy = "uniform" if asked.method in EVALUATING else None
        return Bench(SolverStepper(asked.method, env, asked.gamma, policy=policy, env_args=arguments), scene_of)
    settings: dict[str, Any] = asked.settings | ({} if asked.gamma is None else {"gamma": asked.gamma})
    fileless.check_settings(find_algorithm(asked.method).settings_class(**settings))
    return Bench(LearnerStepper(asked.method, env, seed=asked.seed, env_args=arguments, **settings), scene_of)
