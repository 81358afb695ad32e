"""Deep Q-learning (Mnih et al. 2013 and 2015).

Each step: act epsilon-greedily, store the transition, and move Q toward r + gamma max Q_target on a batch from replay.
The update itself is in `dqn_update.py`. It runs while the environments take their step.
"""

import functools
import math
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch

from bellmark.core.agent_file import AgentRecord
from bellmark.core.errors import BellmarkError
from bellmark.core.protocols import Leg, State, Trial
from bellmark.core.seeding import draw_seed, generator
from bellmark.deep import execution
from bellmark.deep.dqn_settings import NETWORK_SETTINGS, ValueNetwork
from bellmark.deep.dqn_update import Results, Transitions, UpdateRule, Weights
from bellmark.deep.exploring import Explorer
from bellmark.deep.flat import FlatNetwork
from bellmark.deep.networks import QNetwork
from bellmark.deep.optimisers import Moments
from bellmark.deep.q_agent import QAgent, load_tensors
from bellmark.deep.replay import Replay
from bellmark.deep.scaling import Scaling
from bellmark.deep.world_model import WorldModel
from bellmark.envs.known import KnownWorld
from bellmark.envs.pool import Step
from bellmark.exploration.schedules import linear
from bellmark.runs.agents import Interface
from bellmark.runs.checks import checks_for
from bellmark.runs.experience import Experience
from bellmark.runs.plan import Setup
from bellmark.runs.policies import GivenPolicy
from bellmark.runs.trials import Trials
from bellmark.runs.value_agent import describe

# With `hurry`, the shares of the first budget that warm-up and epsilon's fall may take.
HURRIED_WARMUP = 0.1
HURRIED_EXPLORATION = 0.3
REWARD_TRANSFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "clip": lambda rewards: rewards.clip(-1, 1),
    "sign": np.sign,
}


class DQNLearner:
    is_quick = False

    def __init__(self, asked: ValueNetwork, setup: Setup, policy: GivenPolicy | None = None) -> None:
        """Given a `policy`, it learns that policy's v(s)."""
        self.settings, self._setup, self._policy = asked, setup, policy
        self._dqn = settings = asked.as_dqn
        self._interface = interface = Interface.of(setup.source, settings.pipeline if setup.source.game else None)
        self._rng = generator(setup.seed, "learner")
        self._updates = self._updates_due = 0
        self._warm_at, self._progress = settings.warmup_steps, 0.0
        codec, mask_size = interface.observations, interface.actions.count * (interface.masked and policy is None)
        self._replay = Replay(
            settings.replay_size, settings.envs, codec.size, codec.dtype, mask_size, interface.stack, settings.n_step
        )
        self.rings = {"replay": self._replay.ring}
        execution.keep_freed_memory()
        with ExitStack() as resources:
            resources.enter_context(execution.threads(settings.threads or 1))
            # Layers and dropout draw from PyTorch's global generator, so the run borrows it and gives it back.
            resources.enter_context(torch.random.fork_rng([]))
            torch.default_generator.manual_seed(draw_seed(generator(setup.seed, "network")))
            self._build_networks()
            self._bind_functions()
            pool = setup.source.pool(settings.envs, setup.seed, settings.workers or 0, interface.pipeline)
            self._experience = Experience(pool, interface.stack, setup.notify)
            self._trials = Trials(setup.source, self._experience, settings.workers or 0, settings.protocol)
            resources.callback(pool.close)
            self._checks = checks_for(setup, settings.check, settings.gamma, policy, self._estimate_in, is_costly=True)
            self._resources = resources.pop_all()

    @property
    def steps(self) -> int:
        return self._experience.steps

    @property
    def episodes(self) -> int:
        return self._experience.episodes

    @property
    def epsilon(self) -> float:
        settings = self._dqn
        if settings.exploration != "epsilon-greedy":
            return float(self.steps < self._warm_at)
        share = (self.steps - self._warm_at) / settings.epsilon_steps
        if settings.hurry:
            share = max(share, (self._progress - HURRIED_WARMUP) / HURRIED_EXPLORATION)
        return linear(settings.epsilon_start, settings.epsilon_end, share)

    def advance(self, leg: Leg) -> None:
        experience, self._progress = self._experience, leg.progress
        if self._dqn.hurry and leg.progress >= HURRIED_WARMUP:
            self._warm_at = min(self._warm_at, self.steps)
        if not experience.begun:
            self._remember(experience.start())
        actions = self._act()
        experience.send(actions)
        self._learn()
        self._remember(experience.receive(), actions)

    def _act(self) -> np.ndarray:
        experience, epsilon = self._experience, self.epsilon
        if epsilon < 1:
            self._seen.host[:] = experience.stacks.frames
            self._seen.upload()
            self._estimate()
            self._values.download()
        values = self._values.host * self._scaling.reward_unit
        return self._explorer.choose(values, experience.stacks.frames[:, -1], experience.masks, epsilon, self._rng)

    def _remember(self, step: Step, actions: np.ndarray | None = None) -> None:
        settings = self._dqn
        transform = REWARD_TRANSFORMS.get(settings.rewards)
        rewards = step.rewards if transform is None else transform(step.rewards)
        # Truncation is not here: an episode that was cut short still has a future to bootstrap from.
        terminal = step.terminated | step.life_lost if settings.life_loss else step.terminated
        self._replay.add(step, np.zeros(len(rewards), np.int64) if actions is None else actions, rewards, terminal)
        self._scaling.observe(step)

    def _learn(self) -> None:
        settings = self._dqn
        if self.steps < self._warm_at or self._replay.is_empty:
            return
        rounds = (self.steps - self._warm_at) // settings.update_every + 1
        owed, self._updates_due = rounds * settings.updates - self._updates_due, rounds * settings.updates
        if not owed:
            return
        self._scaling.refresh()
        self._rate.host[()] = settings.learning_rate * linear(1, settings.final_rate_share, 2 * self._progress - 1)
        self._rate.upload()
        with execution.flushing_denormals():
            for _ in range(owed):
                self._learn_from_batch()
                if self._model is not None:
                    self._model.learn(self._transitions)
                    for _ in range(settings.planning if self._model.is_ready else 0):
                        self._learn_from_batch(imagined_by=self._model)

    def _learn_from_batch(self, imagined_by: WorldModel | None = None) -> None:
        settings, weights = self._dqn, self._weights
        importance = settings.importance_exponent if settings.prioritised else 0.0
        self._replay.sample(self._batch, self._rng, settings.gamma, importance)
        for part in self._batch_parts:
            part.upload()
        if imagined_by is not None:
            imagined_by.imagine(self._transitions)
        self._update()
        self._updates += 1
        if settings.prioritised and imagined_by is None:
            self._errors.download()
            self._replay.prioritise(self._errors.host, settings.priority_exponent)
        if self._updates % settings.target_every == 0:
            weights.target.lerp_(weights.online, settings.target_rate)
        if self._average is not weights.online:
            # Early on the average is short, so that it does not drag the random start along.
            self._average.lerp_(weights.online, max(settings.average_rate, 10 / (self._updates + 9)))

    def evaluate(self, episodes: int, seed: int, full_length: bool, abandon: Callable[[], bool]) -> Trial | None:
        return self._trials.play(QAgent(self.record(), self._setup.network), episodes, seed, full_length, abandon)

    def trial_cost(self, episodes: int) -> int:
        return self._trials.cost(episodes)

    def report(self) -> dict[str, float]:
        loss, value, updates = self._sums.tolist()
        self._sums.zero_()
        line = self._experience.report() | {"epsilon": self.epsilon, "updates": self._updates}
        if updates:
            self._check_finite(math.isfinite(loss))
            unit = self._scaling.reward_unit
            line |= {"loss": loss / updates, "value": unit * value / updates, "learning_rate": self._rate.host.item()}
            line |= {"model_loss": self._model.loss.item()} if self._model else {}
        return line | (self._checks.when_due(self.steps) if self._checks else {})

    def conclude(self) -> dict[str, float]:
        if not self._updates:
            self._setup.notify("The budget ran out during warm-up, so the agent has learned nothing yet.")
        return self._checks.now(self.steps) if self._checks else {}

    def record(self) -> AgentRecord:
        self._check_finite(bool(self._weights.online.isfinite().all()))
        module = self._network.module
        with torch.no_grad():
            for name, averaged in self._network.named(self._average).items():
                module.get_parameter(name).copy_(averaged)
        tensors = {name: _copy_out(tensor) for name, tensor in module.state_dict().items()}
        description = describe(self.settings, self._interface, self._setup, self.steps, self._policy)
        return AgentRecord(description, tensors | (self._policy.tensors if self._policy else {}))

    def state(self) -> State:
        return {
            "tensors": {name: _copy_out(tensor) for name, tensor in self._tensors().items()},
            "schedule": [self._updates, self._updates_due, self._warm_at, self._progress],
            "random": self._rng.bit_generator.state,
            "torch_random": torch.get_rng_state().numpy(),
            "scaling": self._scaling.state(),
            "replay": self._replay.state(),
            "experience": self._experience.state(),
            "explorer": self._explorer.state(),
            "checks": self._checks and self._checks.state(),
        }

    def load_state(self, state: State) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.from_numpy(state["tensors"][name]))
        self._rate.download()
        self._updates, self._updates_due, self._warm_at, self._progress = state["schedule"]
        self._rng.bit_generator.state = state["random"]
        self._scaling.load_state(state["scaling"])
        self._replay.load_state(state["replay"])
        self._explorer.load_state(state["explorer"])
        if self._checks is not None:
            self._checks.load_state(state["checks"])
        step = self._experience.load_state(state["experience"])
        if step is not None and step.started.any():
            self._remember(step)
        torch.set_rng_state(torch.from_numpy(state["torch_random"]))

    def close(self) -> None:
        self._resources.close()

    def _build_networks(self) -> None:
        settings, setup = self._dqn, self._setup
        module = QNetwork(
            self._interface, settings, setup.network.value if setup.network else None, self._policy is not None
        )
        if setup.start_from is not None:
            Interface.from_json(setup.start_from.description["environment"]).check_fits(setup.source)
            load_tensors(module, setup.start_from.tensors)
        self._network = FlatNetwork(module.to(execution.find_device(setup.device)), channels_last=setup.network is None)
        online = self._network.flatten()
        self._weights = Weights(online, online.clone(), self._network.buffers())
        self._average = online if settings.average_rate == 1 else online.clone()
        self._moments = Moments.for_weights(online)
        self._sums = online.new_zeros(3)
        self._scaling = Scaling(module, scale_rewards=settings.rewards == "scale", frozen=setup.start_from is not None)
        actions = self._interface.actions.count
        self._explorer = Explorer(settings, module.inputs, actions)
        self._model = (
            WorldModel(module.inputs, actions, settings.gamma, module.reward_unit) if settings.planning else None
        )

    def _bind_functions(self) -> None:
        """Gives acting and updating their tensors, once; from then on they are called without arguments."""
        settings, interface, weights = self._dqn, self._interface, self._weights
        shared = functools.partial(execution.Shared, device=weights.online.device)
        codec = interface.observations
        self._seen = shared(np.zeros((settings.envs, interface.stack, codec.size), codec.dtype))
        self._values = shared(np.zeros((settings.envs, 1 if self._policy else interface.actions.count), np.float32))
        self._rate, self._errors = shared(np.zeros((), np.float32)), shared(np.zeros(settings.batch_size, np.float32))
        self._batch = self._replay.blank_batch(settings.batch_size)
        parts = [shared(array) for array in self._batch]
        self._batch_parts = [part for part in parts if part.is_remote]
        tensors: list[Any] = [part.tensor if part.host.size else None for part in parts]
        self._transitions = Transitions(*tensors)
        rule = UpdateRule.of(self._network, settings, has_modes=self._setup.network is not None)
        results = Results(self._errors.tensor, self._sums)
        calls: list[execution.Call] = [
            (rule.action_values, (weights.online, weights.buffers, self._seen.tensor, self._values.tensor)),
            (rule.update, (weights, self._moments, self._rate.tensor, self._transitions, results)),
        ]
        key = repr((rule, codec.fields, [getattr(settings, name) for name in NETWORK_SETTINGS]))
        wanted = settings.execution if weights.online.is_cpu else "eager"
        mode, (self._estimate, self._update) = execution.bind(calls, wanted, key, self._setup.notify)
        self.settings = self.settings.updated(execution=mode)

    def _tensors(self) -> dict[str, torch.Tensor]:
        weights = self._weights
        own = {"online": weights.online, "target": weights.target, "average": self._average}
        own |= self._model.tensors() if self._model else {}
        return own | {"sums": self._sums, "rate": self._rate.tensor} | self._moments._asdict() | weights.buffers

    def _estimate_in(self, world: KnownWorld) -> np.ndarray:
        agent, frames = QAgent(self.record(), self._setup.network), world.rows[world.playable, None]
        return np.concatenate([agent.estimates(frames[first : first + 256]) for first in range(0, len(frames), 256)])

    def _check_finite(self, finite: bool) -> None:
        if not finite:
            raise BellmarkError(
                f"Training diverged by step {self.steps:,}: the loss or the weights are no longer finite. "
                "Lower learning_rate, or use the Huber loss."
            )


def _copy_out(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy().copy()
