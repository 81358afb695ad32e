"""The base of every settings class: frozen, validated, and documented by its fields' docstrings."""

import re
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt, ValidationError

from bellmark.core.errors import BellmarkError, unknown_name


def bad_value(error: ValidationError) -> BellmarkError:
    fault = error.errors()[0]
    return BellmarkError(f"Bad value {fault['input']!r:.200} for {fault['loc'][0]}: {fault['msg']}.")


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
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise bad_value(error) from None

    def typed(self) -> dict[str, Any]:
        """The settings that were given, as opposed to left to a preset, as JSON values."""
        return self.model_dump(mode="json", exclude_unset=True)

    def updated(self, **values: Any) -> Self:
        return type(self)(**(self.typed() | values))


class AlgorithmSettings(Settings):
    """One subclass for each algorithm feeds Python, the flags, the help and the presets."""

    algorithm: ClassVar[str]

    evaluate_every: NonNegativeInt = 4_000
    """Least steps between periodic evaluations; the gap widens to keep them to a tenth of the run. 0 for none."""
    evaluation_episodes: PositiveInt = 10
    """Episodes in each periodic evaluation."""
