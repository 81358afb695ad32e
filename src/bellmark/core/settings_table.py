"""A settings class as plain rows, for forms and for the manual."""

from typing import Any, Literal, NamedTuple, get_args, get_origin

from bellmark.core.settings import Settings


class Described(NamedTuple):
    name: str
    help: str
    # As one would type it; empty if it is left to be worked out.
    default: str
    # Empty, unless it takes only these words.
    choices: list[str]


def described(settings_class: type[Settings]) -> list[Described]:
    defaults = settings_class().model_dump(mode="json")
    return [
        Described(name, " ".join((field.description or "").split()), as_typed(defaults[name]), _words(field.annotation))
        for name, field in settings_class.model_fields.items()
    ]


def as_typed(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(as_typed, value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _words(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(map(str, get_args(annotation)))
    return ["true", "false"] if annotation is bool else [word for part in get_args(annotation) for word in _words(part)]
