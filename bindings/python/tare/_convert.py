"""Python values as the library takes them, and its memory as NumPy arrays."""

import functools
import logging
import operator
import os
import struct
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._calls import keep_raised, member
from ._declared import KEYWORDS, LogLevel, text
from ._native import ffi, lib

Path = str | os.PathLike[str]
Floats = NDArray[np.float32]
Tokens = NDArray[np.int32]
Progress = Callable[[int, int], object]
"""Gets what is done and the total. An exception from it ends the work."""
Filter = Callable[[Tokens, Floats], object]
"""Gets the tokens so far, and changes the logits after them in place."""

Item = TypeVar("Item", bound=np.generic)


def string(value: Path, is_path: bool = False) -> Any:
    """Text is UTF-8, and a path is as the system has it."""
    raw = value.encode() if isinstance(value, str) and not is_path else os.fsencode(value)
    if b"\0" in raw:
        raise ValueError(f"{value!r} has a zero character")
    return ffi.new("char[]", raw)


def integers(values: ArrayLike) -> Tokens:
    """The same memory, if that is a dense int32 array."""
    if isinstance(values, list):
        try:
            return np.frombuffer(struct.pack(f"{len(values)}i", *values), np.int32)
        except (struct.error, TypeError):
            pass  # the slower way takes whole floats, and explains the rest
    given = np.asarray(values)
    converted = np.ascontiguousarray(given, np.int32)
    if given.ndim != 1 or (converted is not given and not np.array_equal(converted, given)):
        raise ValueError("tokens must be one row of whole numbers of 32 bits")
    return converted


def pointer(c_type: str, values: NDArray[Any]) -> Any:
    return ffi.from_buffer(f"{c_type}[]", values)


def array(data: Any, size: int, dtype: type[Item], owner: object) -> NDArray[Item]:
    """`size` bytes in place. The array keeps their owner alive."""
    # The destructor only holds the owner. One written in Python could swallow a Ctrl-C.
    held = ffi.gc(ffi.cast("char *", data), functools.partial(operator.is_, owner))
    return np.frombuffer(ffi.buffer(held, size), dtype)


class Options:
    """A struct of options from keyword arguments, and the memory that it points to."""

    def __init__(self, c_type: str, given: Mapping[str, Any]) -> None:
        self.c = ffi.new(f"{c_type} *", [ffi.sizeof(c_type)])
        self._kept: list[Any] = []
        known = KEYWORDS[c_type]
        for name, value in given.items():
            if name not in known:
                raise TypeError(f"unknown option {name!r}; there are {', '.join(known)}")
            if isinstance(known[name], int):
                self.c.flags |= known[name] if value else 0
            elif known[name]:
                setattr(self.c, name, member(known[name], value))
            else:
                self._set(name, value)

    def _keep(self, value: Any) -> Any:
        self._kept.append(string(value) if isinstance(value, str | os.PathLike) else value)
        return self._kept[-1]

    def _set(self, name: str, value: Any) -> None:
        old = getattr(self.c, name)
        if not isinstance(old, ffi.CData):
            return setattr(self.c, name, value)
        item = ffi.typeof(old).item
        if item.cname == "char":
            return setattr(
                self.c, name, self._keep(string(value, name.endswith(("_path", "_folder"))))
            )
        if isinstance(value, str):
            raise TypeError(f"{name} takes several values, not one string")
        if isinstance(value, Mapping):
            items = [(self._keep(key), self._keep(each)) for key, each in value.items()]
        else:
            items = [self._keep(each) for each in value]
        # Zeros end the lists that have no count.
        values = self._keep(ffi.new(f"{item.cname}[]", len(items) + 1))
        values[0 : len(items)] = items
        setattr(self.c, name, values)
        if hasattr(self.c, f"{name[:-1]}_count"):
            setattr(self.c, f"{name[:-1]}_count", len(items))


def load_options(progress: Progress | None, given: Mapping[str, Any]) -> Options:
    """Ctrl-C is raised in the callback, so there is one even if nobody asked for it."""
    options = Options("tare_load_options", given)
    options.c.progress = lib.on_progress
    options.c.progress_context = options._keep(ffi.new_handle(progress))
    return options


_LEVELS: dict[int, int] = {level: getattr(logging, level.name) for level in LogLevel}


def on_log(_: Any, level: int, message: Any) -> None:
    logging.getLogger("tare").log(_LEVELS[level], "%s", text(message))


def on_progress(context: Any, done: int, total: int) -> int:
    if function := ffi.from_handle(context):
        function(done, total)
    return 0


def on_filter(context: Any, tokens: Any, token_count: int, logits: Any, logit_count: int) -> int:
    function, owner = ffi.from_handle(context)
    history = array(tokens, 4 * token_count, np.int32, owner)
    history.flags.writeable = False
    function(history, array(logits, 4 * logit_count, np.float32, owner))
    return 0


ffi.def_extern(onerror=keep_raised)(on_log)
ffi.def_extern(error=1, onerror=keep_raised)(on_progress)
ffi.def_extern(error=1, onerror=keep_raised)(on_filter)
