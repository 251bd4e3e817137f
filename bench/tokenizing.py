#!/usr/bin/env python3
"""Times tokenizers beside those of Hugging Face, on one thread, and prints a Markdown table.

    bench/tokenizing.py FOLDER...

Each folder has a tokenizer.json. Figures are microseconds, the best of ten, with the calls from
Python.
"""

import argparse
import os
import random
import struct
import timeit
from collections.abc import Callable
from ctypes import POINTER, byref, c_int32, c_uint64, c_void_p, string_at
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics

from library import BUILD, Library
from tokenizers import Tokenizer


def make_texts() -> dict[str, str]:
    manual, chance = "".join(topics.values()), random.Random(0)
    return {
        "60 bytes": manual[:60],
        "100 kB of English": manual[:100_000],
        "100 kB of Chinese": "".join(chr(chance.randint(0x4E00, 0x5FFF)) for _ in range(33_333)),
    }


class Ours:
    def __init__(self, library: Library, folder: Path) -> None:
        self.library, self.handle = library, c_void_p()
        library.check("tare_tokenizer_open", None, bytes(folder), byref(self.handle))

    def __del__(self) -> None:
        self.library.calls.tare_tokenizer_release(self.handle)

    def encode(self, text: str) -> list[int]:
        raw, tokens, count = text.encode(), POINTER(c_int32)(), c_uint64()
        arguments = (raw, c_uint64(len(raw)), 0, byref(tokens), byref(count))
        self.library.check("tare_tokenizer_encode", self.handle, *arguments)
        result = tokens[: count.value]
        self.library.calls.tare_tokenizer_free_tokens(self.handle, tokens)
        return result

    def decode(self, tokens: list[int]) -> str:
        row, text, count = struct.pack(f"{len(tokens)}i", *tokens), c_void_p(), c_uint64()
        arguments = (row, c_uint64(len(tokens)), 0, byref(text), byref(count))
        self.library.check("tare_tokenizer_decode", self.handle, *arguments)
        result = string_at(text, count.value).decode()
        self.library.calls.tare_tokenizer_free_text(self.handle, text)
        return result


def report(name: str, work: str, *sides: Callable[[], object]) -> None:
    ours, theirs = (min(timeit.repeat(side, number=1, repeat=10)) * 1e6 for side in sides)
    print(f"| {name} | {work} | {ours:,.0f} | {theirs:,.0f} | {theirs / ours:.1f} |", flush=True)


def compare(library: Library, folder: Path) -> None:
    open_ours = partial(Ours, library, folder)
    open_theirs = partial(Tokenizer.from_file, str(folder / "tokenizer.json"))
    ours, theirs = open_ours(), open_theirs()
    theirs.no_truncation()
    theirs.no_padding()
    report(folder.name, "Opening", open_ours, open_theirs)
    texts = make_texts()
    for name, text in texts.items():
        encode = partial(theirs.encode_batch_fast, [text], add_special_tokens=False)
        report(folder.name, f"Encoding {name}", partial(ours.encode, text), encode)
    for name, text in texts.items():
        tokens = ours.encode(text)
        sides = partial(ours.decode, tokens), partial(theirs.decode, tokens)
        report(folder.name, f"Decoding {name}", *sides)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--build", type=Path, default=BUILD)
    arguments = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    print("| Tokenizer | Work | tare | Hugging Face | Ratio |\n|---|---|---:|---:|---:|")
    for folder in arguments.folders:
        compare(Library(arguments.build), folder)


if __name__ == "__main__":
    main()
