#!/usr/bin/env python3
"""Train the small tokenizers of tests/models/tokenizer/fixtures, and record their ids.

Needs tokenizers, sentencepiece and gguf. The tests need only its output:

  texts.json           the texts
  NAME/                a Hugging Face folder with one tokenizer
  NAME/tokenizer.gguf  the same tokenizer as GGUF, where that format can express it
  NAME/expected.json   for each text, the ids that the package gave: "plain" with control tokens
                       left as text, and "special" with them parsed and start and end tokens added;
                       null where that is "plain" between "before" and "after"
"""

from __future__ import annotations

import io
import json
import random
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gguf
import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    models,
    normalizers,
    processors,
    trainers,
)
from tokenizers import pre_tokenizers as pre

FOLDER = Path(__file__).resolve().parent.parent / "tests/models/tokenizer/fixtures"
SPACE = "\u2581"
CONTROLS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
BERT_CONTROLS = ["[UNK]", "[CLS]", "[SEP]", "[MASK]"]
GPT4 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
Merges = list[tuple[str, str]]

TEXTS = [
    "",
    " ",
    "The scale weighs the box, then the load in the box.",
    " the leading space, the trailing space ",
    "It's what they've said; I'LL see, we'd go. 'tis o'clock",
    "1 12 123 1234 12345 1234567890 3.14159 x86_64   007",
    "\u0663\u0664\u0665 \u00b2\u00bd \u2167 \uff11\uff12",
    "a  b   c    d        e" + " " * 40,
    "\tif (a) {\n\t\treturn b;\n    }\n\n\n",
    "one\r\ntwo\r\n\r\n  three \r\n",
    "caf\u00e9 cafe\u0301 na\u00efve a\u0323\u0301 a\u0301\u0323 \u0301 \u212b",
    "o" + "\u0301\u0323" * 20,
    "\u5929\u79e4\u79f0\u91cd\u91cf\uff0c\u3053\u3093\u306b\u3061\u306f\u3002 \u9f98\u9f98",
    "\ud55c\uae00 \u1112\u1161\u11ab \ub370\u11a7",
    "\u0412\u0435\u0441 \u0442\u0430\u0440\u044b \u0627\u0644\u0648\u0632\u0646",
    "\U0001f600 \U0001f44d\U0001f3fd \U0001f468\u200d\U0001f469\u200d\U0001f467 \u2764\ufe0f",
    "a\u00a0 b \u180e c \u2028\u3000 \u0085d \x1c e \ufeff",
    "\ufb01ne \u2460 \ufdfa",
    "zero\0byte th\x04e \x7f",
    f"{SPACE}the{SPACE} box {SPACE}{SPACE}",
    "<|endoftext|>",
    "the<|im_start|>user\nthe box<|im_end|> the<|im_end|><|im_end|><|im_end",
    "the</s> the<s>the <unk> <0x41>",
    "the <left> the <right>  the\u3000<both>\n<both> <tool><tool>s <to",
    "word sword word_ words (word) \ufb01x fix",
    "--a--b-c- ,,the.,box!!",
    "unmergeable Unmergeable unmergeables",
    "a" * 70 + "the" * 20,
]


def random_texts() -> list[str]:
    """Pieces of the texts above, in new neighbourhoods."""
    rng = random.Random(1)
    whole = " ".join(TEXTS)
    return [
        "".join(whole[i : i + rng.randint(1, 6)] for i in rng.sample(range(len(whole)), 6))
        for _ in range(12)
    ]


BERT_TEXTS = [
    "the[SEP]box [MASK] [unused0] [sep] ##a a##a",
    "\u0130stanbul \u039f\u0394\u039f\u03a3 \u00bfQu\u00e9? a\ufffdb\ue000c\x0bd \uf900a$b\u20acc",
    "a" * 100 + " " + "a" * 101,
]
TRAINED_TEXTS = TEXTS + random_texts()
ALL_TEXTS = TRAINED_TEXTS + BERT_TEXTS
# Merges are learned from the texts themselves, without the usual cuts, so that many of them would
# cross a cut that was made in the wrong place.
CORPUS = [text for text in TRAINED_TEXTS if "<" not in text and "\u9f98" not in text]


def write_json(path: Path, value: object, **options: Any) -> None:
    text = json.dumps(value, separators=(",", ":"), **{"ensure_ascii": False, **options})
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n", encoding="utf-8")


def write_expected(
    name: str, plain: list[list[int]], special: list[list[int] | None], split: int
) -> None:
    """`split` is how many of the special tokens around a text come before it."""
    around = special[0] or []
    before, after = around[:split], around[split:]
    brief = [None if s == before + p + after else s for p, s in zip(plain, special, strict=True)]
    expected = {"before": before, "after": after, "plain": plain, "special": brief}
    write_json(FOLDER / name / "expected.json", expected)


def record(name: str, tokenizer: Tokenizer, before: int = 0) -> None:
    tokenizer.encode_special_tokens = True
    plain = [tokenizer.encode(text, add_special_tokens=False).ids for text in ALL_TEXTS]
    tokenizer.encode_special_tokens = False
    write_expected(name, plain, [tokenizer.encode(text).ids for text in ALL_TEXTS], before)


def save(name: str, tokenizer: Tokenizer, before: int = 0, *, old_style: bool = False) -> None:
    """The old style has merges as strings, sorted keys and escapes, as Python rewrites a file."""
    content = json.loads(tokenizer.to_str())
    if old_style:
        content["model"]["merges"] = [" ".join(pair) for pair in content["model"]["merges"]]
    path = FOLDER / name / "tokenizer.json"
    write_json(path, content, sort_keys=old_style, ensure_ascii=old_style)
    record(name, Tokenizer.from_file(str(path)), before)


def gguf_writer(name: str, model: str, tokens: Sequence[str], types: Sequence[int]) -> Any:
    writer = gguf.GGUFWriter(FOLDER / name / "tokenizer.gguf", "llama")
    writer.add_tokenizer_model(model)
    writer.add_token_list(list(tokens))
    writer.add_token_types(list(types))
    return writer


def finish_gguf(writer: Any) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


# ---- Byte-level BPE ----


def train_bytes() -> tuple[dict[str, int], Merges]:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre.ByteLevel(add_prefix_space=False, use_regex=False)
    alphabet = pre.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=560,
        initial_alphabet=alphabet,
        max_token_length=7,
        show_progress=False,
    )
    tokenizer.train_from_iterator(CORPUS, trainer)
    model = json.loads(tokenizer.to_str())["model"]
    vocabulary = model["vocab"] | {"unmergeable": len(model["vocab"])}
    return vocabulary, [(left, right) for left, right in model["merges"]]


def byte_level(
    trained: tuple[dict[str, int], Merges],
    *cuts: Any,
    whole_words: bool = False,
    **last: bool,
) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(*trained, ignore_merges=whole_words))
    final = pre.ByteLevel(**{"add_prefix_space": False, **last})
    tokenizer.pre_tokenizer = pre.Sequence([*cuts, final]) if cuts else final
    tokenizer.add_special_tokens(CONTROLS)
    tokenizer.add_tokens([AddedToken("<tool>", normalized=False)])
    return tokenizer


def save_both(name: str, tokenizer: Tokenizer, before: int = 0, *, old_style: bool = False) -> None:
    """Saves it as GGUF too, where `name` stands for its pre-tokenizer."""
    save(name, tokenizer, before, old_style=old_style)
    numbers = tokenizer.get_vocab()
    tokens = sorted(numbers, key=lambda token: numbers[token])
    kinds = dict.fromkeys(CONTROLS, gguf.TokenType.CONTROL)
    kinds["<tool>"] = gguf.TokenType.USER_DEFINED
    types = [kinds.get(token, gguf.TokenType.NORMAL) for token in tokens]
    writer = gguf_writer(name, "gpt2", tokens, types)
    writer.add_tokenizer_pre(name)
    merges = json.loads(tokenizer.to_str())["model"]["merges"]
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_bos_token_id(tokens.index("<|im_start|>"))
    writer.add_eos_token_id(tokens.index("<|endoftext|>"))
    finish_gguf(writer)


def template(tokenizer: Tokenizer, single: str) -> Any:
    names = [name for name in single.split() if name != "$A"]
    tokens = [(name, tokenizer.token_to_id(name)) for name in names]
    return processors.TemplateProcessing(single=single, special_tokens=tokens)


def save_published_kinds(trained: tuple[dict[str, int], Merges]) -> None:
    save_both("gpt-2", byte_level(trained), old_style=True)

    # Like SmolLM's, this vocabulary lacks a byte.
    vocabulary, merges = trained
    gone = chr(0x104)
    renamed = {token.replace(gone, "~~"): number for token, number in vocabulary.items()}
    kept = [pair for pair in merges if gone not in pair[0] + pair[1]]
    save_both("smollm", byte_level((renamed, kept), pre.Digits(individual_digits=True)))

    cut = pre.Split(Regex(GPT4), "isolated")
    llama = byte_level(trained, cut, whole_words=True, use_regex=False)
    start = template(llama, "<|im_start|> $A")
    llama.post_processor = processors.Sequence([processors.ByteLevel(), start])
    save_both("llama-bpe", llama, 1)

    cut = pre.Split(Regex(GPT4.replace("{1,3}", "")), "isolated")
    qwen = byte_level(trained, cut, use_regex=False)
    qwen.normalizer = normalizers.NFC()
    save_both("qwen2", qwen)

    record("vocab-merges", qwen)
    folder = FOLDER / "vocab-merges"
    qwen.model.save(str(folder))
    added = {
        number: {
            "content": token.content,
            "special": token.special,
            "normalized": False,
        }
        for number, token in qwen.get_added_tokens_decoder().items()
    }
    config = {"tokenizer_class": "Qwen2Tokenizer", "added_tokens_decoder": added}
    write_json(folder / "tokenizer_config.json", config)


def save_other_options(trained: tuple[dict[str, int], Merges]) -> None:
    added = byte_level(trained, add_prefix_space=True)
    added.normalizer = normalizers.NFKC()
    added.add_special_tokens([AddedToken("<both>", lstrip=True, rstrip=True)])
    added.add_tokens(
        [
            AddedToken("<left>", lstrip=True),
            AddedToken("<right>", rstrip=True),
            AddedToken("<tool>s", normalized=False),
            AddedToken("word", single_word=True),
            AddedToken("\ufb01x", normalized=True),
        ]
    )
    first, last = ((name, added.get_vocab()[name]) for name in CONTROLS[1:])
    added.post_processor = processors.RobertaProcessing(last, first)
    save("added", added, 1)

    cuts = [
        pre.Split("-", "merged_with_previous"),
        pre.Split(Regex(r"\s"), "merged_with_next"),
        pre.Split(Regex(r"[^\u0078]+"), "removed", invert=True),
        pre.Split(Regex("(?=bo)"), "isolated"),
        pre.Punctuation("contiguous"),
        pre.Digits(individual_digits=False),
    ]
    splits = byte_level(trained, *cuts, use_regex=False)
    splits.normalizer = normalizers.Sequence([normalizers.NFD(), normalizers.Replace("\r\n", "\n")])
    splits.post_processor = template(splits, "<|im_start|> $A <|im_end|> <|endoftext|>")
    save("splits", splits, 1)


# ---- SentencePiece ----


def train(size: int, **options: Any) -> bytes:
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text.replace("\0", "") for text in CORPUS),
        model_writer=model,
        vocab_size=size,
        character_coverage=1.0,
        minloglevel=2,
        **options,
    )
    return model.getvalue()


def train_pieces(name: str, size: int, **options: Any) -> Any:
    """Trains and records a model with LLaMA's settings."""
    model = train(
        size,
        model_type="bpe",
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
        **options,
    )
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model)
    plain = [pieces.encode(text) for text in ALL_TEXTS]
    # The package never parses control tokens, so it has no "special" ids to give.
    write_json(FOLDER / name / "expected.json", {"plain": plain})
    (FOLDER / name / "tokenizer.model").write_bytes(model)
    return pieces


def save_pieces_as_gguf(name: str, pieces: Any) -> None:
    numbers = range(len(pieces))
    kinds = {
        gguf.TokenType.UNKNOWN: pieces.is_unknown,
        gguf.TokenType.CONTROL: pieces.is_control,
        gguf.TokenType.BYTE: pieces.is_byte,
    }
    types = [next((k for k in kinds if kinds[k](i)), gguf.TokenType.NORMAL) for i in numbers]
    writer = gguf_writer(name, "llama", [pieces.id_to_piece(i) for i in numbers], types)
    writer.add_token_scores([pieces.get_score(i) for i in numbers])
    finish_gguf(writer)


def converted(pieces: Any, *, byte_fallback: bool = True) -> Tokenizer:
    """As BPE with a list of merges: every way to join two pieces, in the order of the results."""
    vocabulary = {pieces.id_to_piece(i): i for i in range(len(pieces))}
    cuts = ((piece[:i], piece[i:]) for piece in vocabulary for i in range(1, len(piece)))
    merges = [pair for pair in cuts if all(part in vocabulary for part in pair)]
    model = models.BPE(
        vocabulary,
        merges,
        unk_token="<unk>",
        fuse_unk=byte_fallback,
        byte_fallback=byte_fallback,
    )
    tokenizer = Tokenizer(model)
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    tokenizer.add_tokens(["<tool>"])
    tokenizer.post_processor = template(tokenizer, "<s> $A")
    return tokenizer


def save_sentencepiece_kinds() -> None:
    pieces = train_pieces("pieces", 600, byte_fallback=True, split_by_whitespace=False)
    save_pieces_as_gguf("pieces", pieces)
    train_pieces("pieces-unknown", 300, user_defined_symbols=["<tool>"], add_dummy_prefix=False)

    legacy = converted(pieces)
    steps = [normalizers.Prepend(SPACE), normalizers.Replace(" ", SPACE)]
    legacy.normalizer = normalizers.Sequence(steps)
    save("llama-legacy", legacy, 1, old_style=True)

    first = converted(pieces)
    first.pre_tokenizer = pre.Metaspace(prepend_scheme="first", split=False)
    save("metaspace-first", first, 1)

    split = converted(pieces, byte_fallback=False)
    split.pre_tokenizer = pre.Metaspace(prepend_scheme="always", split=True)
    save("metaspace-split", split, 1)


# ---- Unigram ----

# Code points in hexadecimal. One key begins another, and some begin graphemes that are long or short.
RULES = "9\t20|A\t20|D\t20|A0\t20|4\t|FB01\t66 69|B2\t32|65 301\tE9|61 323\t1EA1|61 323 301\t41|1F44D\t2B"


def save_unigram_kinds() -> None:
    """In the two shapes that XLM-RoBERTa's tokenizer has been published in."""
    with tempfile.NamedTemporaryFile("w", encoding="ascii") as rules:
        print(RULES.replace("|", "\n"), file=rules, flush=True)
        data = train(200, normalization_rule_tsv=rules.name, hard_vocab_limit=False)
    trained = ModelProto.FromString(data)
    # The package finds a special token that is also a piece in any text, which tare never does.
    pieces = [("<?>", 0.0), *((piece.piece, piece.score) for piece in trained.pieces[3:])]
    mapped = normalizers.Precompiled(trained.normalizer_spec.precompiled_charsmap)
    squeezed = [mapped, normalizers.Strip(left=False), normalizers.Replace(Regex(" {2,}"), SPACE)]
    for name, steps, cuts in (
        ("unigram", [mapped], [pre.WhitespaceSplit()]),
        ("unigram-squeezed", squeezed, []),
    ):
        tokenizer = Tokenizer(models.Unigram(pieces, 0))
        tokenizer.normalizer = normalizers.Sequence(steps)
        tokenizer.pre_tokenizer = pre.Sequence([*cuts, pre.Metaspace()])
        tokenizer.add_special_tokens(["<?>", "<s>", "</s>"])
        tokenizer.post_processor = template(tokenizer, "<s> $A </s>")
        save(name, tokenizer, 1)


# ---- WordPiece ----


def choose_words() -> dict[str, int]:
    """Most characters of the texts, and seeded runs of them, to begin words and to go on."""
    rng = random.Random(2)
    forms = [normalizers.BertNormalizer(lowercase=lowers) for lowers in (False, True)]
    texts = [form.normalize_str(text) for form in forms for text in CORPUS + BERT_TEXTS]
    cut = pre.BertPreTokenizer().pre_tokenize_str
    pieces = dict.fromkeys(["[PAD]", "[unused0]", *BERT_CONTROLS, "##", "###", "a", "##a"])
    for word in (word for text in texts for word, _ in cut(text)):
        for begin in range(len(word)):
            for length, chance in (1, 0.8), (rng.randint(2, 6), 0.3):
                if rng.random() < chance:
                    pieces["##" * (begin > 0) + word[begin : begin + length]] = None
    return {piece: number for number, piece in enumerate(pieces)}


def wordpiece(vocabulary: dict[str, int], longest: int = 100, **options: bool) -> Tokenizer:
    tokenizer = Tokenizer(
        models.WordPiece(vocabulary, unk_token="[UNK]", max_input_chars_per_word=longest)
    )
    tokenizer.normalizer = normalizers.BertNormalizer(**options)
    tokenizer.pre_tokenizer = pre.BertPreTokenizer()
    tokenizer.add_special_tokens(["[PAD]", *BERT_CONTROLS])
    tokenizer.post_processor = template(tokenizer, "[CLS] $A [SEP]")
    return tokenizer


def add_words(writer: Any, tokenizer: Tokenizer) -> None:
    """GGUF marks the pieces that begin a word, not those that go on."""
    numbers = tokenizer.get_vocab()
    tokens = sorted(numbers, key=lambda token: numbers[token])
    controls = tokenizer.get_added_tokens_decoder()
    marked = [t[2:] if t.startswith("##") else SPACE + t for t in tokens]
    kinds = gguf.TokenType.NORMAL, gguf.TokenType.CONTROL
    writer.add_tokenizer_model("bert")
    writer.add_token_list([t if i in controls else marked[i] for i, t in enumerate(tokens)])
    writer.add_token_types([kinds[i in controls] for i in range(len(tokens))])
    writer.add_bos_token_id(tokens.index("[CLS]"))
    writer.add_sep_token_id(tokens.index("[SEP]"))
    writer.add_unk_token_id(tokens.index("[UNK]"))
    if not tokenizer.normalizer.lowercase:
        writer.add_bool("tokenizer.ggml.normalizer.lowercase", False)


def save_wordpiece_kinds() -> None:
    vocabulary = choose_words()
    for name, lowers in ("bert-uncased", True), ("bert-cased", False):
        tokenizer = wordpiece(vocabulary, lowercase=lowers)
        save(name, tokenizer, 1)
        writer = gguf.GGUFWriter(FOLDER / name / "tokenizer.gguf", "bert")
        add_words(writer, tokenizer)
        finish_gguf(writer)

    record("vocab-txt", tokenizer, 1)
    tokenizer.model.save(str(FOLDER / "vocab-txt"))
    write_json(FOLDER / "vocab-txt/tokenizer_config.json", {"do_lower_case": False})

    other = wordpiece(
        vocabulary, 5, clean_text=False, handle_chinese_chars=False, strip_accents=False
    )
    other.add_tokens(["<TOOL>", "box", AddedToken("word", single_word=True)])
    save("bert-options", other, 1)


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    write_json(FOLDER / "texts.json", {"texts": ALL_TEXTS}, ensure_ascii=True, indent=0)
    trained = train_bytes()
    save_published_kinds(trained)
    save_other_options(trained)
    save_sentencepiece_kinds()
    save_unigram_kinds()
    save_wordpiece_kinds()


if __name__ == "__main__":
    main()
