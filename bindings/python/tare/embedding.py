"""Vectors for texts."""

from collections.abc import Iterable
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ._calls import Turn, Worker, call
from ._convert import Floats, Options, Tokens, integers, pointer
from ._declared import EmbedderInfo, EmbedderOptions
from ._native import ffi, lib
from .model import Model


class Embedder(Worker):
    """Of a model that embeds; one that generates must be opened with `task="embed"`."""

    _kind = "embedder"

    def __init__(self, model: Model, **options: Unpack[EmbedderOptions]) -> None:
        model.load()
        self._turn = Turn()
        given = Options("tare_embedder_options", options)
        self._open(lib.tare_embedder_open, model._handle, given.c)
        self.info = EmbedderInfo.read(lib.tare_embedder_describe(self._handle))

    def _rows(self, row_count: int, function: Any, *arguments: Any) -> Floats:
        rows = np.empty((row_count, self.info.width), np.float32)
        with self._turn():
            self._compute(function, self._handle, *arguments, pointer("float", rows))
        return rows

    def embed(self, texts: str | Iterable[str]) -> Floats:
        """A row for each text, or one vector for one. Many at once are faster."""
        if isinstance(texts, str):
            return self.embed([texts]).reshape(-1)
        raw = [ffi.from_buffer(text.encode()) for text in texts]
        return self._rows(len(raw), lib.tare_embedder_embed, raw, list(map(len, raw)), len(raw))

    def tokenize(self, text: str) -> Tokens:
        raw, count = text.encode(), ffi.new("uint32_t *")
        tokens = np.empty(self.info.max_tokens, np.int32)
        call(
            lib.tare_embedder_tokenize,
            self._handle,
            raw,
            len(raw),
            pointer("tare_token", tokens),
            count,
            ffi.NULL,
        )
        return tokens[: count[0]]

    def states(self, tokens: ArrayLike) -> Floats:
        """The last hidden state of each token of one text."""
        row = pointer("tare_token", integers(tokens))
        return self._rows(len(row), lib.tare_embedder_states, row, [len(row)], 1)
