"""A slow, exact solver in fractions, and random models to try it on."""

from fractions import Fraction

import numpy as np

import bellmark as bm

# So near to 1 that values differ from their limits by far less than any rounding.
ALMOST_ONE = 1 - Fraction(1, 10**40)


def random_model(seed, rewards=(-9, 9), zeros=0.2, ending=0.5):
    """{state: {action: [(next state, probability, reward)]}}, where the state after the last is terminal."""
    rng = np.random.default_rng(seed)
    size, scale = int(rng.integers(2, 7)), Fraction(10) ** int(rng.integers(-2, 4)) / 7
    model = {state: {} for state in range(size)}
    for state in model:
        for action in rng.permutation(3)[: rng.integers(1, 4)].tolist():
            weights = rng.integers(1, 12, rng.integers(1, 4)).tolist()
            successors = rng.integers(size + (rng.random() < ending), size=len(weights)).tolist()
            paid = rng.integers(rewards[0], rewards[1] + 1, len(weights)) * (rng.random() > zeros)
            model[state][action] = [
                (successor, Fraction(weight, sum(weights)), scale * int(reward))
                for successor, weight, reward in zip(successors, weights, paid, strict=True)
            ]
    return model


def as_mdp(model):
    def transitions(state):
        return [(action, *outcome) for action, outcomes in model.get(state, {}).items() for outcome in outcomes]

    return bm.MDP.from_function(transitions, range(len(model) + 1))


def q_value(outcomes, gamma, values):
    return sum(chance * (reward + gamma * values[successor]) for successor, chance, reward in outcomes)


def evaluate(model, policy, gamma):
    """Gauss-Jordan elimination on (I - gamma P) v = r. The policy gives each state's chances by action."""
    size = len(model)
    rows = [[Fraction(row == column) for column in range(size + 2)] for row in range(size + 1)]
    for state in model:
        for action, weight in policy[state].items():
            for successor, chance, reward in model[state][action]:
                rows[state][successor] -= gamma * weight * chance
                rows[state][-1] += weight * chance * reward
    for pivot in range(size + 1):
        rows[pivot] = [entry / rows[pivot][pivot] for entry in rows[pivot]]
        for row in set(range(size + 1)) - {pivot}:
            rows[row] = [entry - rows[row][pivot] * other for entry, other in zip(rows[row], rows[pivot], strict=True)]
    return [row[-1] for row in rows]


def optimum(model, gamma):
    policy = {state: {next(iter(actions)): 1} for state, actions in model.items()}
    while True:
        values = evaluate(model, policy, gamma)
        better = {
            state: {action: 1}
            for state, actions in model.items()
            for action, outcomes in actions.items()
            if q_value(outcomes, gamma, values) > values[state]
        }
        if not better:
            return values
        policy |= better


def distance(values, exact):
    return max(abs(Fraction(value) - truth) for value, truth in zip(values.tolist(), exact, strict=True))
