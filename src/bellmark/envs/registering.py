"""Our worlds join Gymnasium's registry when it is imported, which takes as long as all of `bellmark --help`."""

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from bellmark.envs.worlds import WORLDS


def register_with_gymnasium() -> None:
    if "gymnasium" in sys.modules:
        _register(importlib.import_module("gymnasium"))
    else:
        sys.meta_path.insert(0, _Watch())


def _register(gymnasium: ModuleType) -> None:
    for name, (_, entry_point, options) in WORLDS.items():
        gymnasium.register(name, entry_point, **options)


class _Watch:
    """It stays on the path, since a module may be looked up without being imported."""

    _is_looking = False

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name != "gymnasium" or self._is_looking:
            return None
        self._is_looking = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_looking = False
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:  # In a zip or a frozen program, one loader serves many modules.
                    _register(module)

            spec.loader.exec_module = execute_and_register
        return spec
