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
from bellmark.alphazero.network import Inference, Network, planes_seen
from bellmark.alphazero.replay import Replay
from bellmark.alphazero.self_play import Searcher, SelfPlay, Thinker
from bellmark.alphazero.settings import AlphaZero
from bellmark.alphazero.spread import SpreadSearcher
from bellmark.alphazero.strength import PURE_SEARCHES, Strength, against_pure_search, searcher
from bellmark.core.agent_file import AgentRecord
from bellmark.core.errors import BellmarkError
from bellmark.core.protocols import Leg, State, Trial
from bellmark.core.seeding import draw_seed, generator
from bellmark.deep import execution
from bellmark.deep.flat import FlatNetwork
from bellmark.deep.loading import load_tensors
from bellmark.deep.optimisers import Moments, adam, clip_norm, tracking
from bellmark.deep.trainee import tally
from bellmark.exploration.schedules import linear
from bellmark.games.game import Game
from bellmark.runs.metrics import Line
from bellmark.runs.plan import Setup
from bellmark.runs.selection import TRAINING_PER_EVALUATION
from bellmark.search.player import announce

WARMUP_UPDATES, LARGEST_GRADIENT = 30, 2.0
LOSSES, OF_GAMES = ("policy_loss", "value_loss", "entropy"), ("length", "first_player_score", "draws")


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
        self._measure_at, self._sums = settings.evaluate_every, dict.fromkeys((*OF_GAMES, "games"), 0.0)
        self._unreported: Line = {}
        announce(self._game, setup.notify)
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(draw_seed(generator(setup.seed, "network")))
            module = Network(self._game, settings)
        if setup.start_from is not None:
            check_trained_for(setup.start_from, self._game)
            load_tensors(module, setup.start_from.tensors)
        self._network = FlatNetwork(module.to(self._device), is_ours=True)
        self._weights = self._network.flatten()
        self._moments, self._earlier = Moments.for_weights(self._weights), self._weights.clone()
        self._inference, earlier = (Inference(module, settings.precision == "bfloat16") for _ in range(2))
        self._strength = Strength(self._game, self._inference, earlier, settings.rating_games)
        self._replay = Replay(self._game, settings.replay_size, settings.batch_size, planes_seen(self._game, settings))
        self.rings = {"replay": self._replay.ring}
        execution.keep_freed_memory()
        self._batch = [execution.Shared(part, self._device) for part in self._replay.batch]
        self._rate = execution.Shared(np.zeros((), np.float32), self._device)
        self._losses = self._weights.new_zeros(len(LOSSES) + 1)
        tensors = self._weights, self._moments, self._rate.tensor, [part.tensor for part in self._batch], self._losses
        mode = "compiled" if execution.has_graphs(self._device) else "eager"
        _, (self._update,) = execution.bind([(self._step, tensors)], mode, "", self._device, setup.notify)
        thinker: Thinker
        if setup.cluster is None:
            thinker = Searcher(self._game, settings, self._inference.evaluator, settings.games, setup.seed)
        else:
            thinker = SpreadSearcher(setup.cluster, settings, self.record, setup.seed)
        self._self_play = SelfPlay(self._game, settings, thinker, setup.seed)
        self._resources = ExitStack()
        self._resources.enter_context(execution.threads(settings.threads or 1))

    def advance(self, leg: Leg) -> None:
        settings, sums = self.settings, self._sums
        self._simulations = round(linear(settings.simulations, settings.final_simulations, leg.progress))
        self._self_play.think(self._simulations)
        if self._setup.cluster is not None:  # This machine would only wait.
            self._learn(leg.progress)
        for game in self._self_play.move():
            self._replay.add(game)
            self.episodes += 1
            sums["games"], sums["length"] = sums["games"] + 1, sums["length"] + len(game.values)
            sums["first_player_score"] += (1 + game.result) / 2
            sums["draws"] += game.result == 0
        self.steps += settings.games
        if self._setup.cluster is None:
            self._learn(leg.progress)
        if 0 < self._measure_at <= self.steps and leg.progress != 0:
            self._measure()

    def _learn(self, progress: float) -> None:
        settings = self.settings
        due = int(settings.reuse * self._replay.ring.end / settings.batch_size)
        if due <= self._updates or self._replay.ring.end < settings.batch_size:
            return
        rate = settings.learning_rate * linear(1, settings.final_rate_share, 2 * progress - 1)
        with execution.flushing_denormals():
            while self._updates < due:
                self._updates += 1
                self._rate.put(rate * min(1, self._updates / WARMUP_UPDATES))
                self._replay.draw(self._rng, settings.replay_share)
                for part in self._batch:
                    part.upload()
                self._update()
        self._check_finite()
        self._inference.follow(self._network.named(self._weights))

    def _step(self, weights: Tensor, moments: Moments, rate: Tensor, batch: list[Tensor], sums: Tensor) -> None:
        """One update, which changes its tensors in place."""
        (planes, *answers), online = batch, tracking(weights)
        dtype = torch.bfloat16 if self.settings.precision == "bfloat16" else torch.float32
        logits, values = self._network(online.to(dtype), {}, planes.to(dtype))
        policy_loss, value_loss, entropy = losses(logits, values, *answers)
        (gradient,) = torch.autograd.grad(policy_loss + value_loss, online)
        weights.mul_(1 - rate * self.settings.weight_decay)
        adam(weights, clip_norm(gradient, LARGEST_GRADIENT), moments, rate, 1e-8)
        tally(sums, policy_loss, value_loss, entropy)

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
        line, self._unreported = self._unreported | {"updates": self._updates}, {}
        of_games = [self._sums[name] for name in (*OF_GAMES, "games")]
        for names, (*totals, count) in ((LOSSES, self._losses.tolist()), (OF_GAMES, of_games)):
            line |= {name: total / count for name, total in zip(names, totals, strict=True) if count}
        self._sums = dict.fromkeys(self._sums, 0.0)
        self._losses.zero_()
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
        return {"weights": self._weights, "earlier": self._earlier, "losses": self._losses} | self._moments._asdict()

    def _check_finite(self) -> None:
        if not np.isfinite(self._weights.sum().item()):
            raise BellmarkError(
                f"Training diverged by step {self.steps:,}: the weights are no longer finite. Lower learning_rate."
            )
