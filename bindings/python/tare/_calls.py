"""Calling the library: statuses become exceptions, and handles are released when dropped."""

import enum
import functools
import itertools
import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager
from types import TracebackType
from typing import Any, Self

from ._declared import Status, text
from ._native import ffi, lib


class Error(Exception):
    """A call failed. The message names the cause."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(status, message)
        self.status = status

    def __str__(self) -> str:
        return str(self.args[1])


class BudgetError(Error):
    """It does not fit the budget or the plan."""


class ContextError(Error):
    """The tokens do not fit the context."""


class CancelledError(Error):
    """The work was cancelled."""


_CLASSES: dict[int, type[Error]] = {
    Status.ERROR_BUDGET: BudgetError,
    Status.ERROR_CONTEXT: ContextError,
    Status.ERROR_CANCELLED: CancelledError,
}


class _Thread(threading.local):
    def __init__(self) -> None:
        self.raised: BaseException | None = None  # by a callback, which then cancelled the call


_thread = _Thread()


def keep_raised(_: type[BaseException], raised: BaseException, __: TracebackType) -> None:
    _thread.raised = raised


def call(function: Any, *arguments: Any) -> None:
    """Calls a function whose last argument is the error. cffi releases the GIL meanwhile."""
    error = ffi.new("tare_error *")
    status = function(*arguments, error)
    if raised := _thread.raised:
        _thread.raised = None
        raise raised
    if status:
        raise _CLASSES.get(status, Error)(Status(status), text(error.message))


def result(c_type: str, function: Any, *arguments: Any) -> Any:
    """Calls a function that writes one value, just before the error."""
    value = ffi.new(f"{c_type} *")
    call(function, *arguments, value)
    return value[0]


def listed(function: Any, handle: Any) -> Iterator[Any]:
    """What a function gives for each index, up to the first null."""
    return itertools.takewhile(bool, (function(handle, index) for index in itertools.count()))


def member(kind: type[enum.IntEnum], value: int | str) -> int:
    if not isinstance(value, str):
        return value
    if value.upper() not in kind.__members__:
        raise ValueError(f"{value!r} is not one of {', '.join(kind.__members__).lower()}")
    return kind[value.upper()]


class Handle:
    """One reference to an object of the library, which holds whatever it was made from."""

    _kind: str  # as in the names of its functions
    _handle: Any
    _kept: object  # Python objects whose memory it uses

    def _open(self, function: Any, *arguments: Any, kept: object = None) -> None:
        made, release = ffi.new(f"tare_{self._kind} **"), self._release_function()
        self._kept = kept
        try:
            call(function, *arguments, made)
        except BaseException:
            release(made[0])  # Ctrl-C is raised once the call has returned, even if it succeeded
            raise
        self._handle = ffi.gc(made[0], release)

    @classmethod
    def _release_function(cls) -> Any:
        return getattr(lib, f"tare_{cls._kind}_release")

    @classmethod
    def _shared(cls, handle: Any, kept: object) -> Self:
        getattr(lib, f"tare_{cls._kind}_retain")(handle)
        made = cls.__new__(cls)
        made._handle, made._kept = ffi.gc(handle, cls._release_function()), kept
        return made

    def _close(self) -> None:
        """Releases it now. Only for an object that the user has never had."""
        handle, self._handle = self._handle, ffi.NULL
        ffi.release(handle)

    def __reduce__(self) -> str:
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled")


class Turn:
    """Lets one thread at a time use an object, and no callback re-enter it."""

    def __init__(self) -> None:
        self._lock: Any = threading.RLock()

    def __call__(self) -> AbstractContextManager[object]:
        """The lock itself, as Ctrl-C could end Python code between locking and unlocking."""
        if self._lock._is_owned():
            raise Error(Status.ERROR_STATE, "a callback cannot use the object that called it")
        lock: AbstractContextManager[object] = self._lock
        return lock


class Worker(Handle):
    """An object that computes."""

    _turn: Turn

    def cancel(self) -> None:
        """Ends the computation in progress, or else the next one. Any thread may call it."""
        getattr(lib, f"tare_{self._kind}_cancel")(self._handle)

    def _compute(self, function: Any, *arguments: Any) -> None:
        """As `call`, but Ctrl-C ends it at once. The caller has the turn."""
        if threading.current_thread() is not threading.main_thread() or (
            signal.getsignal(signal.SIGINT) is not signal.default_int_handler
        ):
            return call(function, *arguments)
        try:
            try:
                lib.interrupt_begin(_address(f"tare_{self._kind}_cancel"), self._handle)
                call(function, *arguments)
            finally:
                lib.interrupt_end(self._handle)  # as it returns, Python may raise for a Ctrl-C
        finally:
            if lib.interrupt_take(self._handle):
                # It may have come too late for this call, and must not end a later one.
                self.cancel()
                self._take_cancellation(function, *arguments)

    def _take_cancellation(self, function: Any, *arguments: Any) -> None:
        function(*arguments, ffi.NULL)


@functools.cache
def _address(name: str) -> Any:
    return ffi.cast("void *", ffi.addressof(lib, name))
