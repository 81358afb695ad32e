"""AlphaZero (Silver et al. 2018), by default with Gumbel search at the root (Danihelka et al. 2022).

Each round: search and play one move in every game, keep the games that ended, and move the network toward what the
searches found: its policy toward their improved policy, and its value toward how the games went on.
"""

from collections.abc import Callable
from contextlib import ExitStack

import numpy as np
import torch
from torch import Tensor

from bellmark.alphazero.agent import check_trained_for
from bellmark.alphazero.network import Inference, Network, load_weights, planes_seen
from bellmark.alphazero.replay import Replay
from bellmark.alphazero.self_play import SelfPlay
from bellmark.alphazero.settings import AlphaZero
from bellmark.alphazero.strength import PURE_SEARCHES, Strength, against_pure_search, searcher
from bellmark.core.agent_file import AgentRecord
from bellmark.core.errors import BellmarkError
from bellmark.core.protocols import Leg, State, Trial
from bellmark.core.seeding import draw_seed, generator
from bellmark.deep import execution
from bellmark.deep.flat import FlatNetwork
from bellmark.deep.optimisers import Moments, adam, clip_norm
from bellmark.exploration.schedules import linear
from bellmark.games.game import Game
from bellmark.runs.metrics import Line
from bellmark.runs.plan import Setup
from bellmark.runs.selection import TRAINING_PER_EVALUATION
from bellmark.search.player import announce

WARMUP_UPDATES, LARGEST_GRADIENT = 30, 2.0
SUMS = ("updates", "policy_loss", "value_loss", "entropy", "games", "length", "first_player_score", "draws")


class Abandoned(Exception):
    pass


def losses(
    logits: Tensor, values: Tensor, legal: Tensor, policies: Tensor, targets: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """-pi . log p and (z - v)^2, and the entropy of p; each a mean over the batch."""
    log_chances = logits.masked_fill(~legal, -1e4).log_softmax(1)
    entropy = -(log_chances.exp() * log_chances).sum(1).mean()
    return -(policies * log_chances).sum(1).mean(), (targets - values).square().mean(), entropy.detach()


class AlphaZeroLearner:
    is_quick = False

    def __init__(self, settings: AlphaZero, setup: Setup[Game]) -> None:
        self.settings, self._setup, self._game = settings, setup, setup.source
        self._rng, self._device = generator(setup.seed, "learner"), execution.find_device(setup.device)
        self.steps = self.episodes = self._updates = 0
        self._measure_at, self._sums = settings.evaluate_every, dict.fromkeys(SUMS, 0.0)
        self._unreported: Line = {}
        announce(self._game, setup.notify)
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(draw_seed(generator(setup.seed, "network")))
            module = Network(self._game, settings)
        if setup.start_from is not None:
            check_trained_for(setup.start_from, self._game)
            load_weights(module, setup.start_from)
        self._network = FlatNetwork(module.to(self._device), is_ours=True)
        self._weights = self._network.flatten()
        self._moments, self._earlier = Moments.for_weights(self._weights), self._weights.clone()
        self._inference, earlier = (Inference(module, settings.precision == "bfloat16") for _ in range(2))
        self._strength = Strength(self._game, self._inference, earlier, settings.rating_games)
        self._self_play = SelfPlay(self._game, settings, self._inference.evaluator, setup.seed)
        self._replay = Replay(self._game, settings.replay_size, settings.batch_size, planes_seen(self._game, settings))
        self.rings = {"replay": self._replay.ring}
        execution.keep_freed_memory()
        self._resources = ExitStack()
        self._resources.enter_context(execution.threads(settings.threads or 1))

    def advance(self, leg: Leg) -> None:
        settings, sums = self.settings, self._sums
        self._simulations = round(linear(settings.simulations, settings.final_simulations, leg.progress))
        for game in self._self_play.move(self._simulations):
            self._replay.add(game)
            self.episodes += 1
            sums["games"], sums["length"] = sums["games"] + 1, sums["length"] + len(game.values)
            sums["first_player_score"] += (1 + game.result) / 2
            sums["draws"] += game.result == 0
        self.steps += settings.games
        due = int(settings.reuse * self._replay.ring.end / settings.batch_size)
        if due > self._updates and self._replay.ring.end >= settings.batch_size:
            rate = settings.learning_rate * linear(1, settings.final_rate_share, 2 * leg.progress - 1)
            with execution.flushing_denormals():
                while self._updates < due:
                    self._updates += 1
                    self._update(rate * min(1, self._updates / WARMUP_UPDATES))
            self._check_finite()
            self._inference.follow(self._network.named(self._weights))
        if 0 < self._measure_at <= self.steps and leg.progress != 0:
            self._measure()

    def _update(self, rate: float) -> None:
        self._replay.draw(self._rng, self.settings.replay_share)
        planes, *answers = (torch.from_numpy(part).to(self._device) for part in self._replay.batch)
        weights = self._weights.detach().requires_grad_()
        dtype = torch.bfloat16 if self.settings.precision == "bfloat16" else torch.float32
        logits, values = self._network(weights.to(dtype), {}, planes.to(dtype))
        policy_loss, value_loss, entropy = losses(logits, values, *answers)
        (gradient,) = torch.autograd.grad(policy_loss + value_loss, weights)
        self._weights.mul_(1 - rate * self.settings.weight_decay)
        adam(self._weights, clip_norm(gradient, LARGEST_GRADIENT), self._moments, gradient.new_tensor(rate), 1e-8)
        for name, amount in zip(SUMS, (1, policy_loss.item(), value_loss.item(), entropy.item()), strict=False):
            self._sums[name] += amount

    def _measure(self) -> None:
        if self.settings.rating_games and self._updates:
            seed = draw_seed(generator(self._setup.seed, "strength", self.steps))
            line, cost = self._strength.measure(self._network.named(self._weights), seed)
            self._earlier.copy_(self._weights)
            gap = max(self.settings.evaluate_every, round(TRAINING_PER_EVALUATION * cost / self._simulations))
            self._unreported, self._measure_at = line, self.steps + gap

    def evaluate(self, episodes: int, seed: int, full_length: bool, abandon: Callable[[], bool]) -> Trial | None:
        def check(_: int) -> None:
            if abandon():
                raise Abandoned

        try:
            match = against_pure_search(
                searcher(self._game, self._inference, seed), PURE_SEARCHES[-1], episodes, seed, check
            )
        except Abandoned:
            return None
        lengths = [len(game.moves) for game in match.games]
        return Trial([game.points_for(0) for game in match.games], 2 * sum(lengths), max(lengths), False)

    def trial_cost(self, episodes: int) -> int:
        return episodes * self._game.cells

    def report(self) -> Line:
        sums, line, self._unreported = self._sums, self._unreported | {"updates": self._updates}, {}
        self._sums = dict.fromkeys(SUMS, 0.0)
        for count, names in (("updates", SUMS[1:4]), ("games", SUMS[5:])):
            line |= {name: sums[name] / sums[count] for name in names if sums[count]}
        return line

    def conclude(self) -> Line:
        if not self._updates:
            self._setup.notify(
                "The budget ran out before enough games had ended, so the agent has learned nothing yet."
            )
        return {}

    def record(self) -> AgentRecord:
        self._check_finite()
        description = {
            "algorithm": self.settings.algorithm,
            "settings": self.settings.model_dump(mode="json"),
            "game": {
                "name": self._game.name,
                "built_in": self._game.spec is not None,
                "arguments": self._game.identity.get("arguments", {}),
            },
            "steps": self.steps,
        }
        named = self._network.named(self._weights)
        return AgentRecord(description, {name: tensor.cpu().numpy().copy() for name, tensor in named.items()})

    def state(self) -> State:
        return {
            "tensors": {name: tensor.cpu().numpy().copy() for name, tensor in self._tensors().items()},
            "counts": [self.steps, self.episodes, self._updates, self._measure_at],
            "metrics": [self._sums, self._unreported, self._strength.elo],
            "random": self._rng.bit_generator.state,
            "self_play": self._self_play.state(),
        }

    def load_state(self, state: State) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.from_numpy(state["tensors"][name]))
        self._inference.follow(self._network.named(self._weights))
        self._strength.earlier.follow(self._network.named(self._earlier))
        self.steps, self.episodes, self._updates, self._measure_at = state["counts"]
        self._sums, self._unreported, self._strength.elo = state["metrics"]
        self._rng.bit_generator.state = state["random"]
        self._self_play.load_state(state["self_play"])

    def close(self) -> None:
        self._resources.close()

    def _tensors(self) -> dict[str, Tensor]:
        return {"weights": self._weights, "earlier": self._earlier} | self._moments._asdict()

    def _check_finite(self) -> None:
        if not np.isfinite(self._weights.sum().item()):
            raise BellmarkError(
                f"Training diverged by step {self.steps:,}: the weights are no longer finite. Lower learning_rate."
            )
