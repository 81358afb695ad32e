"""Pickling the user's own classes and functions, for a process that cannot import them."""

import io
import linecache
import marshal
from annotationlib import Format, ForwardRef, get_annotations
from types import CodeType
from typing import Any

import cloudpickle


def pickled(value: Any) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            # cloudpickle leaves out the name of its file, and a run's fingerprint comes from the source.
            return _code_with_source, (marshal.dumps(value), linecache.getlines(value.co_filename))
        # Annotations may name what is imported only for a type checker. Those travel as text.
        if isinstance(value, ForwardRef):
            return str, (value.__forward_arg__,)
        try:
            return super().reducer_override(value)
        except NameError:
            value.__annotations__ = get_annotations(value, format=Format.STRING)
            return super().reducer_override(value)


def _code_with_source(content: bytes, lines: list[str]) -> CodeType:
    code = marshal.loads(content)
    if lines:  # With no time of change, they are never read anew. A notebook's cell has no file to read.
        linecache.cache[code.co_filename] = (sum(map(len, lines)), None, lines, code.co_filename)
    return code
