"""The settings of exploration that every value learner has."""

from typing import Any, Literal

from pydantic import NonNegativeFloat, PositiveFloat

from bellmark.core.errors import BellmarkError
from bellmark.core.settings import Settings

# A setting belongs to the rule if its name holds this word.
WORD_OF_RULE = {"epsilon-greedy": "epsilon", "softmax": "temperature", "ucb": "confidence"}


class Exploration(Settings):
    exploration: Literal["epsilon-greedy", "greedy", "softmax", "ucb"] = "epsilon-greedy"
    """How actions are chosen in training; ties break at random. Giving a rule's own setting chooses that rule."""
    temperature: PositiveFloat = 1.0
    """softmax: an action worth this much less than the best is e times less likely."""
    confidence: NonNegativeFloat = 2.0
    """ucb: the c of Q + c sqrt(ln N(s) / N(s, a)), in the units of the values."""
    initial_value: float = 0.0
    """What every value starts at. One above the true values makes even greedy play explore."""


def implied_rule(typed: Exploration) -> dict[str, Any]:
    """The rule that the typed settings belong to, since the others' would be ignored in silence."""
    names = sorted(typed.model_fields_set - {"optimiser_epsilon"})
    owners = {rule: name for name in names for rule, word in WORD_OF_RULE.items() if word in name}
    chosen = typed.exploration if "exploration" in names else next(iter(owners), None)
    for rule in owners.keys() - {chosen}:
        raise BellmarkError(f"{owners[rule]} is a setting of {rule} exploration, and this run's is {chosen}.")
    return {"exploration": chosen} if chosen else {}
