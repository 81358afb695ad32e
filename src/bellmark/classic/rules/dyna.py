"""Dyna-Q and Dyna-Q+ (Sutton and Barto, chapter 8): Q-learning from each real step, and from a few sampled ones."""

import math
from typing import NamedTuple

import numpy as np

from bellmark.classic.acting import Actor, Step, mask_of, move_toward
from bellmark.classic.rules.counting import Counting, Model, count_step, expected_update, sample
from bellmark.classic.rules.one_step import greedy_target, q_learning
from bellmark.classic.settings import Options
from bellmark.classic.values import Values
from bellmark.core.draws import below
from bellmark.core.native import jitted
from bellmark.mdp.listing import ENDS


class Plans(NamedTuple):
    model: Model
    planning: int
    learns_directly: bool
    bonus: float
    # (states, actions), or empty without a bonus: the step at which each pair was last tried; and the values without
    # the bonus, which are the agent's, since it should not go on seeking novelty once it is trained.
    tried_at: np.ndarray
    plain: np.ndarray


@jitted
def dyna(actor: Actor, plans: Plans, step: Step) -> None:
    model, steps, curious = plans.model, actor.now[0].steps, plans.bonus > 0
    if plans.learns_directly:
        q_learning(actor, (), step)
    count_step(model, step)
    if curious:
        plans.tried_at[step.state, step.action] = steps
        expected_update(actor, model, plans.plain, step.state, step.action)
    for _ in range(plans.planning):
        state = model.seen[below(actor.stream, model.sizes[0].states)]
        action = below(actor.stream, model.first.shape[1])
        while not (model.first[state, action] or (curious and actor.masks[mask_of(actor, state), action])):
            action = below(actor.stream, model.first.shape[1])
        reward, discount, successor = 0.0, actor.habits.gamma, state  # What Dyna-Q+ assumes of an untried action.
        if model.first[state, action]:
            outcome = model.outcomes[sample(model, state, action, actor.stream)]
            reward = outcome.reward
            if curious:
                expected_update(actor, model, plans.plain, state, action)
            discount, successor = (0.0, state) if outcome.successor == ENDS else (discount, outcome.successor)
        if curious:
            reward += plans.bonus * math.sqrt(steps - plans.tried_at[state, action])
        target = greedy_target(actor, reward, discount, successor, actor.masks[mask_of(actor, successor)])
        move_toward(actor, state, action, target, 1.0)


class Dyna(Counting):
    learn = staticmethod(dyna)

    def __init__(self, options: Options, values: Values) -> None:
        super().__init__(options, values)
        tried_at = np.zeros(values.weights.shape if options.bonus else (0, 0), np.int64)
        plain = values.weights.copy() if options.bonus else np.zeros((0, 0))
        model = self.new_model(forgetful=options.bonus > 0)
        self.memory = Plans(model, options.planning, options.learns_directly, options.bonus, tried_at, plain)

    def learned(self) -> np.ndarray:
        return self.memory.plain if self.options.bonus else self.values.weights
