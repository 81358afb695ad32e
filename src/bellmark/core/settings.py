"""The base of every settings class: frozen, validated, and documented by its fields' docstrings."""

import os
import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import Annotated, Any, ClassVar, Self, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PlainSerializer,
    PositiveInt,
    ValidationError,
)
from pydantic.fields import FieldInfo

from bellmark.core.errors import BellmarkError, unknown_name


def bad_value(error: ValidationError) -> BellmarkError:
    fault = error.errors()[0]
    return BellmarkError(f"Bad value {fault['input']!r:.200} for {fault['loc'][0]}: {fault['msg']}.")


def _name_of(given: Any) -> str | None:
    if given is None:
        return None
    if isinstance(given, str | os.PathLike):
        return PurePath(given).name
    return f"function {getattr(given, '__name__', '')}" if callable(given) else type(given).__name__


def _words(value: Any) -> Any:
    parts = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return [word for part in parts for word in str(part).strip("[]()").replace(",", " ").split()]


def _may_be_none(field: FieldInfo) -> bool:
    return field.default is None or type(None) in get_args(field.annotation)


Share = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(gt=0, le=1)]
# Takes 256, "256,256" and ["256", "256"] alike.
SEVERAL = BeforeValidator(_words)
# A word, or something of the user's: a file, a function or data. Files record only its name.
Given = Annotated[Any, PlainSerializer(_name_of)]
# The settings of that kind.
GIVEN_NAMES = ("policy", "behaviour", "features")


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    def __init__(self, /, **values: Any) -> None:
        for name, value in values.items():
            if name not in type(self).model_fields:
                raise unknown_name("setting", name, type(self).model_fields)
            if isinstance(value, str) and re.fullmatch(r"\d+(\.\d+)?[eE]\+?\d+", value):
                values[name] = float(value)  # So that a count can be typed as 1e6.
            elif isinstance(value, str) and value.lower() == "none" and _may_be_none(type(self).model_fields[name]):
                values[name] = None
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise bad_value(error) from None

    def typed(self) -> dict[str, Any]:
        """The settings that were given, as opposed to left to a preset, as JSON values."""
        return self.model_dump(mode="json", exclude_unset=True)

    def updated(self, **values: Any) -> Self:
        return type(self)(**({name: getattr(self, name) for name in self.model_fields_set} | values))


class Predicting(Settings):
    policy: Given = "uniform"
    """The policy to evaluate: uniform, a table of state, action and maybe probability, a run or agent file, or a
    function of the observation as file.py:Name."""


class Checking(Settings):
    check: bool | None = None
    """Log the error against the exact answer. Unless given, wherever the model is known and has at most 1M
    transitions."""


class AlgorithmSettings(Settings):
    """One subclass for each algorithm feeds Python, the flags, the help and the presets."""

    algorithm: ClassVar[str]
    # Whether the run's agent is the best by periodic evaluation, as opposed to the last.
    keeps_best: ClassVar[bool] = True
    # This algorithm's own defaults, and its fixed values for settings that it does not offer.
    usual: ClassVar[dict[str, Any]] = {}

    evaluate_every: NonNegativeInt = 4_000
    """Least steps between periodic evaluations; the gap widens to keep them to a tenth of the run. 0 for none."""
    evaluation_episodes: PositiveInt = 10
    """Episodes in each periodic evaluation."""

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        for name in cls.usual.keys() & cls.model_fields.keys():
            cls.model_fields[name].default = cls.usual[name]

    def check_until(self, score: float) -> None:
        if not self.evaluate_every:
            raise BellmarkError("until needs periodic evaluation, so evaluate_every cannot be 0.")
