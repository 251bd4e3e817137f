#!/usr/bin/env python3
"""Compare tare's tokens for conversations with those of transformers' apply_chat_template.

Needs transformers and jinja2. MODEL is a Hugging Face folder with a tokenizer.json. Each *.jinja file in
TEMPLATES is tried with that tokenizer, or else its own template is, on seeded random conversations.
A template passes if tare gives the same tokens, and fails where transformers does. That tare
refuses one is reported; that it gives other tokens also makes the exit status 1.
"""

from __future__ import annotations

import argparse
import ctypes
import os
import random
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from transformers import PreTrainedTokenizerFast

ROOT = Path(__file__).resolve().parent.parent
ROLES = {"system": 1, "user": 2, "assistant": 3, "tool": 4}
PARTS = [
    *("Hello", "What is 2 + 2?", "def f(x):\n    return x", "caf\u00e9", "cafe\u0301", "12345"),
    *("\u4f60\u597d", "\U0001f600", '"quoted" \\', "{{ 1 }}", "{% if %}", "<", "|>", "]", "."),
    *(" ", "  ", "\n", "\n\n", "\t", "\r\n", "\u00a0", "\x1c", "/no_think"),
    *("<think>\nHm.\n</think>\n\n", "</think>", "<tool_response>4</tool_response>"),
]
VARIABLES: list[dict[str, object]] = [{}, {}, {"enable_thinking": False}, {"date_string": "1 May"}]

Conversation = list[dict[str, str]]


class Error(ctypes.Structure):
    _fields_ = (("status", ctypes.c_int32), ("message", ctypes.c_char * 1020))


class Message(ctypes.Structure):
    _fields_ = (("role", ctypes.c_int32), ("text", ctypes.c_char_p), ("bytes", ctypes.c_uint64))


class FormatOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_uint32),
        ("template_text", ctypes.c_char_p),
        ("variables", ctypes.c_char_p),
        ("time_seconds", ctypes.c_int64),
    )


class RefusedError(Exception):
    pass


class Tare:
    def __init__(self, library: Path, model: Path) -> None:
        self.library = ctypes.CDLL(str(library))
        self.tokenizer = ctypes.c_void_p()
        self.call("tare_tokenizer_open", None, bytes(model), ctypes.byref(self.tokenizer))

    def call(self, name: str, *arguments: object) -> None:
        error = Error()
        if getattr(self.library, name)(*arguments, ctypes.byref(error)):
            raise RefusedError(error.message.decode(errors="replace"))

    def encode(
        self, template: str | None, chat: Conversation, begin: bool, variables: dict[str, object]
    ) -> list[int]:
        options = FormatOptions(
            ctypes.sizeof(FormatOptions),
            None if template is None else template.encode(),
            ", ".join(f"{name}={value!r}" for name, value in variables.items()).encode(),
        )
        texts = [(ROLES[each["role"]], each["content"].encode()) for each in chat]
        messages = (Message * len(chat))(*(Message(role, text, len(text)) for role, text in texts))
        made, count = ctypes.c_void_p(), ctypes.c_uint64()
        tokens = ctypes.POINTER(ctypes.c_int32)()
        self.call(
            "tare_chat_format_create", self.tokenizer, ctypes.byref(options), ctypes.byref(made)
        )
        try:
            outputs = ctypes.byref(tokens), ctypes.byref(count)
            self.call("tare_chat_format_encode", made, messages, len(chat), int(begin), *outputs)
            return list(tokens[: count.value])
        finally:
            self.library.tare_tokenizer_free_tokens(self.tokenizer, tokens)
            self.library.tare_chat_format_release(made)


def random_conversation(rng: random.Random, control: list[str]) -> Conversation:
    """No message spells a control token, since there tare differs on purpose."""
    roles = ["system"] * rng.randrange(2) + (["user", "assistant"] * 4)[: rng.randint(1, 7)]
    if rng.random() < 0.15:
        roles.insert(rng.randint(0, len(roles)), rng.choice(list(ROLES)))
    parts = [part for part in PARTS if not any(token in part for token in control)]
    return [
        {"role": role, "content": "".join(rng.choices(parts, k=rng.randint(0, 5)))}
        for role in roles
    ]


def compare(tare: Tare, reference: Any, template: str | None, count: int) -> tuple[str, str]:
    """Gives the worst outcome, and an example of it."""
    rng = random.Random(1)
    control = [str(token) for token in reference.added_tokens_decoder.values() if token.special]
    outcome = "unusable", "transformers fails on every conversation"
    for _ in range(count):
        chat, begin = random_conversation(rng, control), rng.random() < 0.7
        variables = rng.choice(VARIABLES)
        try:
            wanted = reference.apply_chat_template(
                chat, chat_template=template, add_generation_prompt=begin, **variables
            )["input_ids"]
        except Exception:  # noqa: BLE001 (a template can raise anything)
            wanted = None
        try:
            got = tare.encode(template, chat, begin, variables)
        except RefusedError as refusal:
            if wanted is not None:
                outcome = "refused", str(refusal)
            continue
        if got != wanted:
            if wanted is None:
                return "DIFFERENT", f"transformers fails on {chat}"
            at = len(os.path.commonprefix([got, wanted]))
            own, other = (
                reference.convert_ids_to_tokens(ids[max(at - 3, 0) : at + 4])
                for ids in (got, wanted)
            )
            return "DIFFERENT", f"{own} where transformers has {other}"
        if outcome[0] == "unusable":
            outcome = "same", ""
    return outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("templates", type=Path, nargs="?")
    parser.add_argument("--gguf", type=Path, help="give tare this form of the same tokenizer")
    parser.add_argument("--count", type=int, default=100, help="conversations for each template")
    parser.add_argument("--library", type=Path, default=ROOT / "build/lib/libtare-models.so")
    arguments = parser.parse_args()
    tare = Tare(arguments.library, arguments.gguf or arguments.model)
    # AutoTokenizer may pick a class that replaces the steps in tokenizer.json with its own.
    reference = PreTrainedTokenizerFast.from_pretrained(arguments.model)
    templates: dict[str, str | None] = {arguments.model.name: None}
    if arguments.templates:
        paths = sorted(arguments.templates.glob("*.jinja"))
        templates = {path.stem: path.read_text(encoding="utf-8") for path in paths}
    if not templates:
        parser.error(f"{arguments.templates} has no *.jinja file")
    outcomes: Counter[str] = Counter()
    for name, template in templates.items():
        outcome, example = compare(tare, reference, template, arguments.count)
        outcomes[outcome] += 1
        print(f"{name}: {outcome} {example}".rstrip())
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
    return int("DIFFERENT" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
