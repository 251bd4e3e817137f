"""Sequences of tokens, and the contexts that they share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ._calls import Handle, Turn, Worker, call, result
from ._convert import (
    Filter,
    Floats,
    Options,
    Path,
    Progress,
    Tokens,
    array,
    integers,
    pointer,
    string,
)
from ._declared import Choice, Piece, ReplyOptions, SamplingOptions
from ._native import ffi, lib

if TYPE_CHECKING:
    from .model import Model


class Context(Handle):
    """A cache for the model's `sequence_count` sequences, which are computed together."""

    _kind = "context"

    def __init__(self, model: Model) -> None:
        model.load()
        self.model = model
        self._turn = Turn()
        self._open(lib.tare_context_open, model._handle)

    def evaluate(self, tokens: Mapping[Sequence, ArrayLike], logit_rows: int = 1) -> None:
        """`Sequence.evaluate` for each, in one batch."""
        rows = [pointer("tare_token", integers(each)) for each in tokens.values()]
        items = [(key._handle, row, len(row), logit_rows) for key, row in zip(tokens, rows)]
        with self._turn():
            for first in list(tokens)[:1]:
                first._compute(lib.tare_context_evaluate, self._handle, items, len(items))


class Sequence(Worker):
    """Tokens and their cache, in a context or in a new one of a model. Dropping it removes it."""

    _kind = "sequence"
    _filter: Any = None
    _progress: Any = None

    def __init__(self, place: Model | Context) -> None:
        context = place if isinstance(place, Context) else Context(place)
        self._join(context, lib.tare_context_add_sequence, context._handle)

    def _join(self, context: Context, function: Any, source: Any) -> None:
        self.context = context
        self._turn = context._turn
        with self._turn():
            self._open(function, source)

    def _take_cancellation(self, function: Any, *arguments: Any) -> None:
        lib.tare_sequence_evaluate(self._handle, ffi.NULL, 0, 0, ffi.NULL)

    def copy(self) -> Sequence:
        """Another in the same context, with the same tokens and sampling."""
        made = Sequence.__new__(Sequence)
        made._filter = self._filter
        made._join(self.context, lib.tare_sequence_copy, self._handle)
        return made

    @property
    def tokens(self) -> Tokens:
        with self._turn():
            size = 4 * lib.tare_sequence_length(self._handle)
            return array(lib.tare_sequence_tokens(self._handle), size, np.int32, None).copy()

    @property
    def room(self) -> int:
        """How many more tokens it can take."""
        with self._turn():
            return int(lib.tare_sequence_room(self._handle))

    def rewind(self, length: int = 0) -> None:
        with self._turn():
            call(lib.tare_sequence_rewind, self._handle, length)

    def save(self, path: Path) -> None:
        with self._turn():
            call(lib.tare_sequence_save, self._handle, string(path, is_path=True))

    def restore(self, path: Path) -> None:
        with self._turn():
            call(lib.tare_sequence_restore, self._handle, string(path, is_path=True))

    def set_progress(self, function: Progress | None) -> None:
        context = ffi.new_handle(function)
        with self._turn():
            self._progress = self._progress, context  # Ctrl-C may leave either in use
            lib.tare_sequence_set_progress(self._handle, lib.on_progress, context)
            self._progress = context

    def set_sampling(
        self, filter: Filter | None = None, **options: Unpack[SamplingOptions]
    ) -> None:
        given = Options("tare_sampling_options", options)
        context = ffi.new_handle((filter, self.context._handle))
        if filter:
            given.c.filter, given.c.filter_context = lib.on_filter, context
        with self._turn():
            self._filter = self._filter, context  # Ctrl-C may leave either in use
            call(lib.tare_sequence_set_sampling, self._handle, given.c)
            self._filter = context

    def evaluate(self, tokens: ArrayLike, logit_rows: int = 1) -> None:
        """Appends tokens, and keeps the logits after each of the last `logit_rows`."""
        row = pointer("tare_token", integers(tokens))
        with self._turn():
            self._compute(lib.tare_sequence_evaluate, self._handle, row, len(row), logit_rows)

    def logits(self, row: int = 0) -> Floats:
        """A read-only view, whose values change when the context next computes."""
        with self._turn():
            data = lib.tare_sequence_logits(self._handle, row)
        if not data:
            raise IndexError(f"the sequence holds no row {row} of logits")
        logits = array(
            data, 4 * self.context.model.info.logit_count, np.float32, self.context._handle
        )
        logits.flags.writeable = False
        return logits

    def top(self, count: int, row: int = 0) -> list[Choice]:
        choices = ffi.new("tare_choice[]", count)
        with self._turn():
            call(lib.tare_sequence_top, self._handle, row, choices, count)
        return [Choice.read(choice) for choice in choices]

    def sample(self, row: int = 0) -> int:
        with self._turn():
            return int(result("tare_token", lib.tare_sequence_sample, self._handle, row))

    def score(self, tokens: ArrayLike) -> Floats:
        """Appends tokens, and returns the log-probability of each after the first."""
        row = pointer("tare_token", integers(tokens))
        scores = np.empty(max(len(row) - 1, 0), np.float32)
        with self._turn():
            self._compute(
                lib.tare_sequence_score, self._handle, row, len(row), pointer("float", scores)
            )
        return scores

    def prompt(
        self, prompt: str | ArrayLike = "", **options: Unpack[ReplyOptions]
    ) -> Iterator[Piece]:
        """Appends text or tokens now, and returns the reply, which is written as it is read."""
        given = Options("tare_reply_options", options)
        if isinstance(prompt, str):
            function, data = lib.tare_sequence_prompt, prompt.encode()
        else:
            function, data = (
                lib.tare_sequence_prompt_tokens,
                pointer("tare_token", integers(prompt)),
            )
        with self._turn():
            self._compute(function, self._handle, data, len(data), given.c)
        return self._pieces(lib.tare_sequence_next, self._handle)

    def _pieces(self, function: Any, handle: Any) -> Iterator[Piece]:
        found = ffi.new("tare_piece **")
        while True:
            with self._turn():
                self._compute(function, handle, found)
                if not found[0]:
                    return
                piece = Piece.read(found[0])
            yield piece
