"""Live contexts, with named numbers and categories, as the features that a linear rule reads."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Self

import numpy as np

from bellmark.bandits.settings import LARGEST
from bellmark.core.errors import BellmarkError, some_names
from bellmark.tables.headers import plain
from bellmark.tables.writer import as_read

MOST_FEATURES = 256
LOG_COLUMNS = ("arm", "reward", "propensity")

Context = dict[str, float | str]


def read_context(given: Any) -> Context:
    """From a mapping, or from a sequence, whose values are then named x0, x1 and so on."""
    if given is None:
        return {}
    if hasattr(given, "keys"):
        pairs = given.items()
    elif isinstance(given, np.ndarray | list | tuple):
        values = given.ravel().tolist() if isinstance(given, np.ndarray) else given
        pairs = zip(map("x{}".format, range(len(values))), values, strict=True)
    else:
        pairs = [("x0", given)]
    return {
        name: value if type(value) is float and abs(value) <= LARGEST else _value(name, value) for name, value in pairs
    }


def as_float(number: Any) -> float:
    """Limits are checked after this, since in float32 they are infinite themselves."""
    try:
        return float(number)
    except OverflowError:
        return float("inf")


def _value(name: str, value: Any) -> float | str:
    if isinstance(value, str):
        return as_read(value)
    if isinstance(value, Real | np.bool_) and abs(number := as_float(value)) <= LARGEST:
        return number
    raise BellmarkError(f"The context's {name!r:.60} must be a finite number or text, not {value!r:.60}.")


@dataclass(frozen=True)
class Layout:
    """The first context fixes the names, and which of them are categories. Each new category adds a feature."""

    is_category: dict[str, bool]
    # The place of each feature: a number's by its name, and a category's by its name and value.
    places: dict[str | tuple[str, str], int] = field(default_factory=dict)

    @classmethod
    def of(cls, context: Context) -> Self:
        headings = [plain(name) if isinstance(name, str) and name.isprintable() else "" for name in context]
        if not all(headings) or len({*headings, *LOG_COLUMNS}) < len(headings) + len(LOG_COLUMNS):
            raise BellmarkError(
                "A context's names head the columns of a log, so they must be text, and differ by more than case and "
                f"punctuation from each other and from {', '.join(LOG_COLUMNS)}: {some_names(context, len(context))}."
            )
        return cls({name: isinstance(value, str) for name, value in context.items()})

    def check(self, context: Context) -> None:
        if {name: type(value) is str for name, value in context.items()} != self.is_category:
            raise BellmarkError(
                f"This bandit's contexts have {_described(self.is_category)}, and this one has "
                f"{_described({name: isinstance(value, str) for name, value in context.items()})}."
            )

    def grown(self, context: Context) -> Self:
        """With a place for each of the context's features, while there is room: a live bandit must go on choosing."""
        keys = [(name, value) if isinstance(value, str) else name for name, value in context.items()]
        if not (new := [key for key in keys if key not in self.places]):
            return self
        if len(context) > MOST_FEATURES:
            raise BellmarkError(f"The context has {len(context):,} parts, and {MOST_FEATURES} features is the limit.")
        if not (new := new[: MOST_FEATURES - len(self.places)]):
            return self
        return type(self)(self.is_category, self.places | {key: len(self.places) + i for i, key in enumerate(new)})

    def features(self, context: Context) -> list[float]:
        row = [0.0] * len(self.places)
        for name, value in context.items():
            if isinstance(value, str):
                if (name, value) in self.places:
                    row[self.places[name, value]] = 1.0
            else:
                row[self.places[name]] = value
        return row

    def to_json(self) -> dict[str, Any]:
        return {"is_category": self.is_category, "features": list(self.places)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        keys = [key if isinstance(key, str) else (key[0], key[1]) for key in data["features"]]
        if len(set(keys)) != len(keys) or len(keys) > MOST_FEATURES:
            raise ValueError("its features are not distinct, or are too many")
        return cls(dict(data["is_category"]), {key: place for place, key in enumerate(keys)})


def _described(is_category: Mapping[str, bool]) -> str:
    parts = [f"{name!r:.40} ({'text' if category else 'a number'})" for name, category in is_category.items()]
    return ", ".join(parts[:12]) + f" and {len(parts) - 12} more" * (len(parts) > 12) or "nothing"
