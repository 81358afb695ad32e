"""What every deep learner of an environment does alike: setting up, evaluating, reporting and saving."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, ClassVar

import numpy as np
import torch

from bellmark.core.agent_file import AgentRecord
from bellmark.core.errors import BellmarkError
from bellmark.core.protocols import Leg, Ring, State, Trial
from bellmark.core.seeding import draw_seed, generator
from bellmark.deep import execution
from bellmark.deep.flat import FlatNetwork
from bellmark.deep.loading import load_tensors
from bellmark.deep.scaling import Scaling
from bellmark.deep.settings import Deep, Frames
from bellmark.deep.trainee import Trainee
from bellmark.envs.actions import actions_of
from bellmark.envs.pool import Step
from bellmark.runs.agents import Interface
from bellmark.runs.checks import Checks
from bellmark.runs.experience import Experience
from bellmark.runs.plan import Setup
from bellmark.runs.policies import GivenPolicy
from bellmark.runs.trained_agent import describe
from bellmark.runs.trials import Trials

REWARD_TRANSFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "clip": lambda rewards: rewards.clip(-1, 1),
    "sign": np.sign,
}

# The weights whose first value is a setting. In a run that starts from another's, they follow a new value of it.
FIRST_VALUES = {"log_deviation": "deviation", "actor_log_temperature": "temperature"}


class DeepLearner(ABC):
    is_quick = False
    # Whether it chooses among the combinations of an action's parts.
    joint_actions: ClassVar[bool] = False
    rings: Mapping[str, Ring] = {}
    # The policy that it evaluates, if it only predicts.
    _policy: GivenPolicy | None = None

    def __init__(self, settings: Deep, setup: Setup, frames: Frames | None = None) -> None:
        self.settings: Any = settings
        self._setup, self._factory = setup, setup.network.value if setup.network else None
        source, workers = setup.source, settings.workers or 0
        self._interface = interface = Interface.of(source, frames.pipeline if frames and source.game else None)
        self._actions = actions_of(source.action_space, self.joint_actions)
        self._rng, self._device = generator(setup.seed, "learner"), execution.find_device(setup.device)
        self._updates, self._progress = 0, 0.0
        self._trainees: list[Trainee] = []
        self._tallies: dict[tuple[str, ...], torch.Tensor] = {}
        # All that a checkpoint holds of the networks.
        self._tensors: dict[str, torch.Tensor] = {}
        codec = interface.observations
        self._seen = self._shared((settings.envs, interface.stack, codec.size), codec.dtype)
        execution.keep_freed_memory()
        with ExitStack() as resources:
            resources.enter_context(execution.threads(settings.threads or 1))
            # Layers and dropout draw from PyTorch's global generator, so the run borrows it and gives it back.
            resources.enter_context(torch.random.fork_rng([]))
            torch.default_generator.manual_seed(draw_seed(generator(setup.seed, "network")))
            self._build()
            pool = source.pool(settings.envs, setup.seed, workers, interface.pipeline, self._actions)
            resources.callback(pool.close)
            self._experience = Experience(pool, interface.stack, setup.notify)
            self._trials = Trials(source, self._experience, workers, frames.protocol if frames else "default")
            self._checks = self._new_checks()
            self._resources = resources.pop_all()

    @abstractmethod
    def advance(self, leg: Leg) -> None: ...

    @abstractmethod
    def _build(self) -> None:
        """Makes the networks, and binds the functions that act and learn."""

    @abstractmethod
    def _agent(self) -> Any: ...

    @abstractmethod
    def _new_checks(self) -> Checks | None: ...

    @abstractmethod
    def _start_anew(self, step: Step) -> None:
        """Called on continuing, if some environments could not be restored and have `started` again."""

    @property
    def steps(self) -> int:
        return self._experience.steps

    @property
    def episodes(self) -> int:
        return self._experience.episodes

    @property
    def learning_rate(self) -> float:
        return self.settings.learning_rate * (1 - (1 - self.settings.final_rate_share) * max(2 * self._progress - 1, 0))

    def evaluate(self, episodes: int, seed: int, full_length: bool, abandon: Callable[[], bool]) -> Trial | None:
        return self._trials.play(self._agent(), episodes, seed, full_length, abandon)

    def trial_cost(self, episodes: int) -> int:
        return self._trials.cost(episodes)

    def report(self) -> dict[str, float]:
        line = self._experience.report() | {"updates": self._updates}
        for names, sums in self._tallies.items():
            *totals, updates = sums.tolist()
            sums.zero_()
            if updates:
                self._check_finite(math.isfinite(sum(totals)))
                line |= {name: total / updates for name, total in zip(names, totals, strict=True)}
                line["learning_rate"] = self.learning_rate
        return line | (self._checks.when_due(self.steps) if self._checks else {})

    def conclude(self) -> dict[str, float]:
        if not self._updates:
            self._setup.notify("The budget ran out before the first update, so the agent has learned nothing yet.")
        return self._checks.now(self.steps) if self._checks else {}

    def record(self) -> AgentRecord:
        for trainee in self._trainees:
            self._check_finite(bool(trainee.weights.online.isfinite().all()))
            trainee.write_average()
        tensors = {name: _copy_out(tensor) for name, tensor in self._module.state_dict().items()}
        description = describe(self.settings, self._interface, self._setup, self.steps, self._policy)
        return AgentRecord(description, tensors | (self._policy.tensors if self._policy else {}))

    def state(self) -> State:
        return {
            "tensors": {name: _copy_out(tensor) for name, tensor in self._tensors.items()},
            "schedule": [self._updates, self._progress],
            "random": self._rng.bit_generator.state,
            "torch_random": torch.get_rng_state().numpy(),
            "scaling": self._scaling.state(),
            "experience": self._experience.state(),
            "checks": self._checks and self._checks.state(),
        }

    def load_state(self, state: State) -> None:
        for name, tensor in self._tensors.items():
            tensor.copy_(torch.from_numpy(state["tensors"][name]))
        self._updates, self._progress = state["schedule"]
        self._rng.bit_generator.state = state["random"]
        self._scaling.load_state(state["scaling"])
        if self._checks is not None:
            self._checks.load_state(state["checks"])
        step = self._experience.load_state(state["experience"])
        if step is not None and step.started.any():
            self._start_anew(step)
        torch.set_rng_state(torch.from_numpy(state["torch_random"]))

    def close(self) -> None:
        self._resources.close()

    def _adopt(self, module: torch.nn.Module, scale_rewards: bool = False) -> None:
        """Makes `module` the run's network."""
        if (start_from := self._setup.start_from) is not None:
            Interface.from_json(start_from.description["environment"]).check_fits(self._setup.source)
            theirs, fresh = start_from.description["settings"], module.state_dict()
            ours = self.settings.model_dump(mode="json")
            changed = {name for name, value in theirs.items() if ours.get(name, value) != value}
            if "rewards" in changed:
                raise BellmarkError(
                    f"The weights to start from were learned with rewards {theirs['rewards']}. Keep that."
                )
            renewed = {name: _copy_out(fresh[name]) for name in fresh if FIRST_VALUES.get(name) in changed}
            load_tensors(module, start_from.tensors | renewed)
        self._module = module.to(self._device)
        self._buffers = dict(module.named_buffers())
        self._tensors |= self._buffers
        self._scaling = Scaling(module, scale_rewards, frozen=start_from is not None)

    def _trainee(self, prefix: str = "", has_target: bool = True) -> Trainee:
        """For the weights whose names begin with `prefix`."""
        network = FlatNetwork(self._module, self._factory is None, prefix)
        self._trainees.append(trainee := Trainee(network, self.settings.average_rate, has_target))
        self._tensors |= {f"{prefix}.{name}".lstrip("."): tensor for name, tensor in trainee.tensors().items()}
        return trainee

    def _tally(self, *names: str) -> torch.Tensor:
        """Sums for an update to add to. Each report gives their means under these names."""
        sums = self._tallies[names] = self._tensors[f"sums/{names[0]}"] = torch.zeros(
            len(names) + 1, device=self._device
        )
        return sums

    def _shared(self, shape: Any, dtype: Any = np.float32) -> execution.Shared:
        return execution.Shared(np.zeros(shape, dtype), self._device)

    def _bind(self, arithmetic: object, *calls: execution.Call) -> list[Callable[[], object]]:
        """The `repr` of `arithmetic` must name all the settings that the calls' results depend on."""
        key = repr((arithmetic, self._interface.observations.fields))
        mode, functions = execution.bind(list(calls), self.settings.execution, key, self._device, self._setup.notify)
        self.settings = self.settings.updated(execution=mode)
        return functions

    def _check_finite(self, finite: bool) -> None:
        if not finite:
            raise BellmarkError(
                f"Training diverged by step {self.steps:,}: the loss or the weights are no longer finite. "
                "Lower learning_rate, or set max_gradient_norm."
            )


def _copy_out(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy().copy()
