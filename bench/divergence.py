#!/usr/bin/env python3
"""Checks that tare's speed costs no accuracy, on real weights and beside llama.cpp.

For each GGUF file it prints the mean KL divergence from the F32 model of tare's distribution of
the next token, and of llama.cpp's. The F32 model is the Hugging Face one that the files were made
from, run by transformers. It fails if tare's divergence is over 1.1 times llama.cpp's.

Needs torch, transformers and llama-cpp-python.
"""

import argparse
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import llama_cpp
import torch
import transformers
from library import BUILD, Library

MOST_RATIO = 1.1


def read_pieces(model: str, text: Path, count: int, length: int) -> list[list[int]]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    tokens = tokenizer(text.read_text("utf-8-sig"), verbose=False).input_ids
    if len(tokens) < count * length:
        sys.exit(f"{text} has {len(tokens)} tokens, and {count * length} are needed")
    return [tokens[i * length : (i + 1) * length] for i in range(count)]


def peer_logits(path: Path, pieces: list[list[int]]) -> Iterator[torch.Tensor]:
    length, threads = len(pieces[0]), torch.get_num_threads()
    model = llama_cpp.Llama(
        str(path), n_ctx=length, n_threads_batch=threads, logits_all=True, verbose=False
    )
    for piece in pieces:
        model.reset()
        model.eval(piece)
        yield torch.tensor(model.scores[:length])


def divergence(references: list[torch.Tensor], all_logits: Iterable[torch.Tensor]) -> float:
    """In nats. The references are log-probabilities."""
    total = 0.0
    for reference, logits in zip(references, all_logits, strict=True):
        got = logits.view(reference.shape).log_softmax(-1)
        total += (reference.exp() * (reference - got)).sum(-1).mean().item()
    return total / len(references)


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("model", help="a Hugging Face folder, or the name of a repository")
    add("files", nargs="+", type=Path, metavar="GGUF")
    add("--text", required=True, type=Path, help="a file of text to predict")
    add("--pieces", type=int, default=4, help="of the text (default: %(default)s)")
    add("--length", type=int, default=512, help="tokens in a piece (default: %(default)s)")
    add("--build", type=Path, default=BUILD, help="tare's build folder")
    given = parser.parse_args()
    if given.pieces < 1 or given.length < 1:
        parser.error("--pieces and --length must be at least 1")
    return given


def main() -> None:
    given = read_arguments()
    library = Library(given.build)
    pieces = read_pieces(given.model, given.text, given.pieces, given.length)
    model = transformers.AutoModelForCausalLM.from_pretrained(given.model, dtype=torch.float32)
    with torch.no_grad():
        references = [model(torch.tensor([piece])).logits[0].log_softmax(-1) for piece in pieces]
    print(f"KL divergence from F32 in nats, as the mean of {given.pieces * given.length} tokens.\n")
    print("| File | tare | llama.cpp | Ratio |\n|---|---:|---:|---:|")
    over = []
    for path in given.files:
        rows = library.logits(path, pieces, references[0].shape[-1])
        floats = (torch.frombuffer(bytearray(data), dtype=torch.float32) for data in rows)
        own, peer = (
            divergence(references, floats),
            divergence(references, peer_logits(path, pieces)),
        )
        print(f"| {path.stem} | {own:.4g} | {peer:.4g} | {own / peer:.3f} |", flush=True)
        if not own <= MOST_RATIO * peer:
            over.append(path.name)
    if over:
        sys.exit(f"over {MOST_RATIO} times llama.cpp's divergence: {', '.join(over)}")


if __name__ == "__main__":
    main()
