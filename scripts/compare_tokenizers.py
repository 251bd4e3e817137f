#!/usr/bin/env python3
"""Compare tare's token ids with Hugging Face's `tokenizers` on seeded random strings.

Needs tokenizers and sentencepiece. The strings mix scripts, code, digits, white space and the
tokenizer's own added tokens. Each is encoded twice: as plain text, and with control tokens parsed
and the start and end tokens added. A tokenizer.model is compared with `sentencepiece` instead, and
as plain text only. A tokenizer.gguf in a folder is held to the same reference as the folder,
and so is a vocab.txt, without the tokenizer.json.

With no folder it takes every kind in tests/models/tokenizer/fixtures.
"""

from __future__ import annotations

import argparse
import ctypes
import json
import random
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import sentencepiece
from tokenizers import Tokenizer

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "tests/models/tokenizer/fixtures"
# Fixtures whose reference is another's tokenizer.json.
SAME_AS = {
    FIXTURES / "vocab-merges": FIXTURES / "qwen2",
    FIXTURES / "vocab-txt": FIXTURES / "bert-cased",
}
PLAIN, SPECIAL = 0, 3  # flags of tare_tokenizer_encode
ERROR_BYTES = 4096  # more than a tare_error, whose message follows a 32-bit status

# First and last code points. All are old enough for every library's Unicode tables to agree.
SCRIPTS = [
    (0x0000, 0x007F),  # ASCII, with its control characters
    (0x0061, 0x007A),  # small letters
    (0x00A0, 0x017F),  # Latin
    (0x0300, 0x036F),  # combining marks
    (0x0391, 0x03A1),  # Greek
    (0x0410, 0x044F),  # Cyrillic
    (0x05D0, 0x05EA),  # Hebrew
    (0x0621, 0x0669),  # Arabic, with vowel marks and digits
    (0x0901, 0x094D),  # Devanagari
    (0x0E01, 0x0E3A),  # Thai
    (0x1100, 0x11FF),  # Hangul letters, which compose
    (0x2000, 0x205F),  # spaces and punctuation
    (0x2150, 0x2182),  # fractions and Roman numerals
    (0x3041, 0x3096),  # Hiragana
    (0x4E00, 0x9FA5),  # Chinese
    (0xAC00, 0xD7A3),  # Hangul syllables
    (0xFF01, 0xFF5E),  # full-width forms
    (0x1F600, 0x1F64F),  # emoji
]
WORDS = [
    *("the", " the", " box", "The", " scale", " weighs", "word", " load", "unmergeable"),
    *("'s", "'t", "'re", "'LL", "'d", "'", "caf\u00e9", "cafe\u0301", "\ufb01x", "\u2581"),
    *("if (a) {", "return b;", "}", "def f(x):", "x86_64", "->", "==", "//", "#include <a.h>"),
    *("--", "...", "!!", ",", ".", "<", "|>", "\U0001f468\u200d\U0001f469", "\u2764\ufe0f"),
    *(
        "\u00bfC\u00f3mo",
        " est\u00e1s",
        " ma\u00f1ana",
        " ping\u00fcino",
        "\u00a1Ol\u00e9!",
        "##ing",
    ),
    *("\u4f60\u597d", "\u4e16\u754c\u3002", "\u0130", "\ufffd", "\ue000", "\uf900", "ab" * 49),
]
SPACES = [" ", " ", " ", "\t", "\n", "\r\n", "\r", "\u00a0", "\u3000", "\u0085", "\ufeff"]


def random_text(rng: random.Random, added: Sequence[str]) -> str:
    parts = []
    for _ in range(rng.randint(1, 12)):
        kind = rng.random()
        if kind < 0.35:
            parts.append(rng.choice(WORDS))
        elif kind < 0.6:
            parts.append(rng.choice(SPACES) * rng.choice((1, 1, 1, 2, 3, 4, 9, 30)))
        elif kind < 0.7:
            parts.append(str(rng.randrange(10 ** rng.randint(1, 12))))
        elif kind < 0.75 and added:
            parts.append(rng.choice(added))
        else:
            first, last = rng.choice(SCRIPTS)
            parts += [chr(rng.randint(first, last)) for _ in range(rng.randint(1, 6))]
    return "".join(parts)


def tare_ids(library: ctypes.CDLL, path: Path, texts: list[str], flags: int) -> list[list[int]]:
    error = ctypes.create_string_buffer(ERROR_BYTES)

    def check(status: int) -> None:
        if status:
            sys.exit(ctypes.string_at(ctypes.byref(error, 4)).decode(errors="replace"))

    tokenizer = ctypes.c_void_p()
    check(library.tare_tokenizer_open(None, bytes(path), ctypes.byref(tokenizer), error))
    tokens, count = ctypes.POINTER(ctypes.c_int32)(), ctypes.c_uint64()
    results = ctypes.byref(tokens), ctypes.byref(count), error
    ids = []
    for text in map(str.encode, texts):
        length = ctypes.c_uint64(len(text))
        check(library.tare_tokenizer_encode(tokenizer, text, length, flags, *results))
        ids.append(tokens[: count.value])
        library.tare_tokenizer_free_tokens(tokenizer, tokens)
    library.tare_tokenizer_release(tokenizer)
    return ids


def without_control_pieces(tokenizer: Tokenizer) -> Tokenizer:
    """Unigram finds these in any text, which tare on purpose does not. No word holds a space."""
    content = json.loads(tokenizer.to_str())
    if content["model"]["type"] != "Unigram":
        return tokenizer
    pieces = content["model"]["vocab"]
    for token in content["added_tokens"]:
        if token["special"] and token["id"] < len(pieces):
            pieces[token["id"]][0] += " "
    return Tokenizer.from_str(json.dumps(content))


def reference(folder: Path, count: int, seed: int) -> tuple[list[str], dict[int, list[list[int]]]]:
    """The texts, and their ids for each value of the flags."""
    rng = random.Random(seed)
    if not (folder / "tokenizer.json").is_file():
        pieces = sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model"))
        texts = [random_text(rng, ["<s>", "</s>"]) for _ in range(count)]
        return texts, {PLAIN: pieces.encode(texts)}
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    added = sorted(token.content for token in tokenizer.get_added_tokens_decoder().values())
    # Where the reference would add a second start token, tare on purpose does not.
    around = tuple(tokenizer.encode("").tokens[:1])
    texts = [random_text(rng, added) for _ in range(count)]
    texts = ["." + text if text.startswith(around) else text for text in texts]
    expected = {}
    for flags in PLAIN, SPECIAL:
        used = without_control_pieces(tokenizer) if flags == PLAIN else tokenizer
        used.encode_special_tokens = flags == PLAIN
        encodings = used.encode_batch_fast(texts, add_special_tokens=flags == SPECIAL)
        expected[flags] = [encoding.ids for encoding in encodings]
    return texts, expected


def forms(folder: Path, scratch: Path) -> dict[str, Path]:
    """The paths that should give the folder's ids, by name."""
    paths = {str(p.relative_to(folder.parent)): p for p in (folder, *folder.glob("tokenizer.gguf"))}
    if (folder / "vocab.txt").is_file() and (folder / "tokenizer.json").is_file():
        for file in folder.iterdir():
            if file.name != "tokenizer.json":
                (scratch / file.name).symlink_to(file.absolute())
        paths[f"{folder.name}/vocab.txt"] = scratch
    return paths


def compare(library: ctypes.CDLL, folder: Path, count: int, seed: int) -> bool:
    texts, expected = reference(SAME_AS.get(folder, folder), count, seed)
    passed = True
    scratch = tempfile.TemporaryDirectory()
    for name, path in forms(folder, Path(scratch.name)).items():
        wrong = [
            (text, flags, got, wanted)
            for flags, ids in expected.items()
            for text, got, wanted in zip(texts, tare_ids(library, path, texts, flags), ids)
            if got != wanted
        ]
        total = count * len(expected)
        print(f"{'FAIL' if wrong else 'ok  '} {name}: {len(wrong)} of {total} differ", flush=True)
        if wrong:
            text, flags, got, wanted = min(wrong, key=lambda case: len(case[0]))
            print(f"     the shortest, with flags {flags}: {text!a} gives {got}, not {wanted}")
            passed = False
    scratch.cleanup()
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("folders", nargs="*", type=Path, metavar="FOLDER")
    default = ROOT / "build/lib/libtare-models.so"
    add("--library", type=Path, default=default, help="default: build/lib/libtare-models.so")
    add("--count", type=int, default=10_000, help="strings for each (default: %(default)s)")
    add("--seed", type=int, default=0)
    args = parser.parse_args()
    if not args.library.is_file():
        parser.error(f"{args.library} is not there; build it, or name it with --library")
    if args.count < 1:
        parser.error("--count must be at least 1")
    for folder in args.folders:
        if not any((folder / name).is_file() for name in ("tokenizer.json", "tokenizer.model")):
            parser.error(f"{folder} has neither tokenizer.json nor tokenizer.model")
    library = ctypes.CDLL(str(args.library.absolute()))
    folders = args.folders or sorted(path for path in FIXTURES.iterdir() if path.is_dir())
    results = [compare(library, folder, args.count, args.seed) for folder in folders]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
