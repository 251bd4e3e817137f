"""Conversations, in the format of the model's own template."""

from collections.abc import Iterable, Iterator
from typing import Any, Unpack

from ._calls import Handle, call, listed, member
from ._convert import Options, Tokens
from ._declared import ChatFormatOptions, Message, Piece, ReplyOptions, Role
from ._native import ffi, lib
from .files import Tokenizer
from .model import Model
from .sequence import Sequence


def _message(role: Role | str, text: str) -> tuple[int, Any, int]:
    raw = text.encode()
    return member(Role, role), ffi.from_buffer(raw), len(raw)


class ChatFormat(Handle):
    _kind = "chat_format"

    def __init__(self, tokenizer: Tokenizer, **options: Unpack[ChatFormatOptions]) -> None:
        self._tokenizer = tokenizer
        given = Options("tare_chat_format_options", options)
        self._open(lib.tare_chat_format_create, tokenizer._handle, given.c)

    def encode(
        self, messages: Iterable[tuple[Role | str, str]], *, begin_reply: bool = True
    ) -> Tokens:
        items = [_message(role, text) for role, text in messages]
        flags = begin_reply * lib.TARE_FORMAT_BEGIN_REPLY
        return self._tokenizer._tokens(
            lib.tare_chat_format_encode, self._handle, items, len(items), flags
        )


class Chat(Handle):
    """Messages, and the `sequence` that follows them. Sampling and cancelling are set on that."""

    _kind = "chat"

    def __init__(self, place: Model | Sequence, format: ChatFormat | None = None) -> None:
        self.sequence = place if isinstance(place, Sequence) else Sequence(place)
        with self.sequence._turn():
            self._open(
                lib.tare_chat_open, self.sequence._handle, format._handle if format else ffi.NULL
            )

    @property
    def messages(self) -> list[Message]:
        with self.sequence._turn():
            return [Message.read(each) for each in listed(lib.tare_chat_message, self._handle)]

    def add(self, role: Role | str, text: str) -> None:
        """Appends a message, such as the system's, and computes nothing."""
        message = [_message(role, text)]
        with self.sequence._turn():
            call(lib.tare_chat_add, self._handle, message)

    def rewind(self, message_count: int = 0) -> None:
        with self.sequence._turn():
            call(lib.tare_chat_rewind, self._handle, message_count)

    def prompt(
        self, text: str | None = None, role: Role | str = Role.USER, **options: Unpack[ReplyOptions]
    ) -> Iterator[Piece]:
        """Appends a message now, and returns the reply, which is written as it is read."""
        given = Options("tare_reply_options", options)
        message = ffi.NULL if text is None else [_message(role, text)]
        with self.sequence._turn():
            self.sequence._compute(lib.tare_chat_prompt, self._handle, message, given.c)
        return self.sequence._pieces(lib.tare_chat_next, self._handle)
