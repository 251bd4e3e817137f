"""What a model's files hold: tensors, metadata and the tokenizer."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._calls import Handle, call, listed
from ._convert import Path, Tokens, array, integers, pointer, string
from ._declared import TensorInfo, TokenizerInfo, ValueKind, text
from ._native import ffi, lib
from .runtime import Runtime


def read_value(value: Any) -> Any:
    count = lib.tare_value_count(value)
    items = (lib.tare_value_item(value, index) for index in range(count))
    match lib.tare_value_kind_of(value):
        case ValueKind.BOOLEAN:
            return bool(lib.tare_value_integer(value, 0))
        case ValueKind.INTEGER:
            return lib.tare_value_integer(value, 0)
        case ValueKind.REAL:
            return lib.tare_value_real(value, 0)
        case ValueKind.STRING:
            return text(lib.tare_value_string(value, ffi.NULL), count)
        case ValueKind.ARRAY:
            return [read_value(item) for item in items]
        case ValueKind.OBJECT:
            return {text(lib.tare_value_name(item)): read_value(item) for item in items}
    return None


class Checkpoint(Handle):
    """The tensors and metadata of a GGUF file or a Hugging Face folder, for `Graph.weight`."""

    _kind = "checkpoint"

    def __init__(self, path: Path, runtime: Runtime) -> None:
        self._open(lib.tare_checkpoint_open, runtime._handle, string(path, is_path=True))

    @property
    def tensors(self) -> dict[str, TensorInfo]:
        found = map(TensorInfo.read, listed(lib.tare_checkpoint_tensor, self._handle))
        return {tensor.name: tensor for tensor in found}

    def metadata(self, key: str = "") -> Any:
        """A key's value, or None; with no key, a dict of all."""
        return read_value(
            lib.tare_checkpoint_metadata(self._handle, string(key) if key else ffi.NULL)
        )


class Tokenizer(Handle):
    _kind = "tokenizer"

    def __init__(self, path: Path, runtime: Runtime | None = None) -> None:
        runtime = runtime or Runtime()
        self._open(lib.tare_tokenizer_open, runtime._handle, string(path, is_path=True))

    @property
    def info(self) -> TokenizerInfo:
        return TokenizerInfo.read(lib.tare_tokenizer_describe(self._handle))

    @property
    def chat_template(self) -> str:
        return text(lib.tare_tokenizer_chat_template(self._handle))

    def encode(
        self, text: str, *, add_special: bool = False, parse_control: bool = False
    ) -> Tokens:
        raw = text.encode()
        flags = add_special * lib.TARE_ENCODE_ADD_SPECIAL
        flags |= parse_control * lib.TARE_ENCODE_PARSE_CONTROL
        return self._tokens(lib.tare_tokenizer_encode, self._handle, raw, len(raw), flags)

    def decode(self, tokens: ArrayLike, *, keep_control: bool = False) -> str:
        row = integers(tokens)
        given = pointer("tare_token", row), len(row), keep_control * lib.TARE_DECODE_KEEP_CONTROL
        made, count = ffi.new("char **"), ffi.new("uint64_t *")
        try:
            call(lib.tare_tokenizer_decode, self._handle, *given, made, count)
            return text(made[0], count[0])
        finally:
            lib.tare_tokenizer_free_text(self._handle, made[0])

    def token_bytes(self, token: int) -> bytes:
        count = ffi.new("uint32_t *")
        data = lib.tare_tokenizer_bytes(self._handle, token, count)
        if not data:
            raise IndexError(f"there is no token {token}")
        return bytes(ffi.buffer(data, count[0]))

    def _tokens(self, function: Any, *arguments: Any) -> Tokens:
        tokens, count = ffi.new("tare_token **"), ffi.new("uint64_t *")
        call(function, *arguments, tokens, count)
        owner = ffi.gc(tokens[0], functools.partial(lib.tare_tokenizer_free_tokens, self._handle))
        return array(owner, 4 * count[0], np.int32, owner)
