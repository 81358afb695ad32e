"""Blackjack without doubling or splitting: from an infinite deck, which has an exact model, or from a lasting one."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from bellmark.envs.finite import pictures
from bellmark.envs.finite.world import METADATA, World, environment
from bellmark.mdp.listing import Listing

# A total, and whether an ace in it counts 11.
Hand = tuple[int, int]
EMPTY: Hand = (0, 0)
SUIT = (*range(1, 11), 10, 10, 10)
CHANCES = {card: count / len(SUIT) for card, count in Counter(SUIT).items()}
HIT, STICK = 0, 1
DEALER_STANDS, FIRST_CHOICE, BEST, BUST = 17, 12, 21, 22
END, NATURAL = "end", "natural"


def with_card(hand: Hand, card: int) -> Hand:
    total, soft = hand[0] + card, hand[1]
    if card == 1 and total + 10 <= BEST:
        return total + 10, 1
    return (total - 10, 0) if total > BEST and soft else (min(total, BUST), soft)


def payoff(player: int, dealer: int) -> float:
    return 1.0 if dealer == BUST else float(np.sign(player - dealer))


@functools.cache
def drawn_to(hand: Hand, least: int) -> dict[Hand, float]:
    """The chance of each final hand, drawing until the total is at least `least`."""
    if hand[0] >= least:
        return {hand: 1.0}
    finals: dict[Hand, float] = {}
    for card, chance in CHANCES.items():
        for final, later in drawn_to(with_card(hand, card), least).items():
            finals[final] = finals.get(final, 0.0) + chance * later
    return finals


@environment
def blackjack(natural: bool = True) -> World:
    """A state is (dealer's card, total, usable ace). A natural looks like any soft 21, and ends on either action."""

    def transitions(state: Any) -> Iterator[tuple[str, Any, float, float]]:
        if state == END:
            return
        shown, hand = state[0], state[1:]
        if hand == (NATURAL,):
            draw = {1: CHANCES[10], 10: CHANCES[1]}.get(shown, 0.0)
            for action in ("hit", "stick"):
                yield from ((action, END, draw, 0), (action, END, 1 - draw, 1))
            return
        for card, chance in CHANCES.items():
            after = with_card(hand, card)
            yield ("hit", END, chance, -1) if after[0] == BUST else ("hit", (shown, *after), chance, 0)
        for (total, _), chance in drawn_to(with_card(EMPTY, shown), DEALER_STANDS).items():
            yield "stick", END, chance, payoff(hand[0], total)

    start: dict[Any, float] = {}
    for shown, one, other in itertools.product(CHANCES, repeat=3):
        dealt = with_card(with_card(EMPTY, one), other)
        hands: dict[Any, float] = {(NATURAL,): 1.0} if natural and dealt[0] == BEST else drawn_to(dealt, FIRST_CHOICE)
        for hand, chance in hands.items():
            state = (shown, *hand)
            start[state] = start.get(state, 0.0) + CHANCES[shown] * CHANCES[one] * CHANCES[other] * chance
    listing = Listing.explore(transitions, itertools.product(CHANCES, range(FIRST_CHOICE, BUST), (0, 1)), start)
    seen = [(1, BUST, 0) if s == END else (s[0], BEST, 1) if s[1] == NATURAL else s for s in listing.states]
    return World(listing, 1.0, functools.partial(_picture, seen), seen, _space(FIRST_CHOICE))


class LastingDeck(gym.Env[tuple[int, int, int], int]):
    """One deck lasts across hands, whatever the seed, and the discards are shuffled only when it runs out.

    Totals under 12 are observed. The mask allows only a hit there, and only sticking on 21.
    """

    metadata = METADATA
    gamma = 1.0

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.observation_space, self.action_space = _space(4), gym.spaces.Discrete(2)  # type: ignore[assignment]
        self._cards: dict[str, list[int]] = {"deck": [], "discards": list(SUIT) * 4, "player": [], "dealer": []}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[tuple[int, int, int], dict[str, Any]]:
        super().reset(seed=seed)
        cards = self._cards
        cards |= {"discards": cards["discards"] + cards["player"] + cards["dealer"], "player": [], "dealer": []}
        for holder in ("player", "player", "dealer", "dealer"):
            self._deal(holder)
        return self._observation(), self._info()

    def step(self, action: int) -> tuple[tuple[int, int, int], float, bool, bool, dict[str, Any]]:
        if action not in (HIT, STICK):
            raise ValueError(f"{action!r} is not in {self.action_space}")
        total = self._hand("player")[0]
        if total < FIRST_CHOICE or (action == HIT and total < BEST):
            self._deal("player")
            over = self._hand("player")[0] == BUST
            return self._observation(), -1.0 if over else 0.0, over, False, self._info()
        while self._hand("dealer")[0] < DEALER_STANDS:
            self._deal("dealer")
        reward = 0.0 if total == BUST else payoff(total, self._hand("dealer")[0])
        return self._observation(), reward, True, False, self._info()

    def render(self) -> Any:
        return None if self.render_mode is None else _picture([self._observation()], 0)

    def state_dict(self) -> dict[str, list[int]]:
        return {place: list(cards) for place, cards in self._cards.items()}

    def load_state_dict(self, state: dict[str, list[int]]) -> None:
        self._cards = {place: list(cards) for place, cards in state.items()}

    def _deal(self, holder: str) -> None:
        cards = self._cards
        if not cards["deck"]:
            cards |= {"deck": self.np_random.permutation(cards["discards"]).tolist(), "discards": []}
        cards[holder].append(cards["deck"].pop())

    def _hand(self, holder: str) -> Hand:
        return functools.reduce(with_card, self._cards[holder], EMPTY)

    def _observation(self) -> tuple[int, int, int]:
        return (self._cards["dealer"][0], *self._hand("player"))

    def _info(self) -> dict[str, Any]:
        total = self._hand("player")[0]
        return {"action_mask": np.array([total < BEST, total >= FIRST_CHOICE], np.int8)}


def _space(least_total: int) -> gym.Space:
    spaces = gym.spaces
    totals = spaces.Discrete(BUST + 1 - least_total, start=least_total)
    return spaces.Tuple([spaces.Discrete(10, start=1), totals, spaces.Discrete(2)])


def _picture(observations: list[tuple[int, int, int]], state: int) -> np.ndarray:
    shown, total, soft = observations[state]
    if total == BUST:
        return pictures.bars(("The hand is over", 0))
    dealer = with_card(EMPTY, shown)[0]
    return pictures.bars(
        (f"Dealer shows {'an ace' if shown == 1 else shown}", dealer / BEST),
        (f"Player has {'soft' if soft else 'hard'} {total}", total / BEST),
    )
