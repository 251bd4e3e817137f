#!/usr/bin/env python3
"""Times `tare embed`, sentence-transformers and ONNX Runtime in turns, and prints a Markdown table.

    bench/embed.py [-f sentences.txt]

Needs sentence-transformers and onnxruntime. The peers get every advantage: they are loaded and warm
before the clock starts, take the texts sorted by length, and show their best batch size. tare is
timed as a whole process, which loads the model, reads the texts as they come and prints decimals.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from huggingface_hub import hf_hub_download
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer

ROOT = Path(__file__).resolve().parent.parent
LEAST_COSINE = 0.9999
PROSE = """the of and to in a is that for it as was with be by on not this are or from at which
but have an they were there been one all has their would when if more will who about up them some
could into time only new other people years government company report market water research city
children system hospital weather evening music football kitchen railway mountain election printer
quickly carefully unexpectedly announced discovered walked bought measured refused, yesterday,
however, 1987 3.5% well-known Lisbon Nakamura photosynthesis thermostat unaffordable don't"""


def make_sentences(count: int) -> list[str]:
    """Seeded words, in lengths as skewed as those of real sentences: from 2 to 100."""
    rng = random.Random(0)
    lengths = (min(max(round(rng.lognormvariate(2.6, 0.7)), 2), 100) for _ in range(count))
    return [" ".join(rng.choices(PROSE.split(), k=n)).capitalize() + "." for n in lengths]


def embed_with_tare(command: list[str]) -> Any:
    with tempfile.TemporaryFile() as output:
        if subprocess.run(command, stdout=output, check=False).returncode:
            sys.exit("tare failed")
        output.seek(0)
        return output.read()


def embed_with_onnx(session: Any, tokenizer: Tokenizer, texts: list[str], batch: int) -> Any:
    """The unit vectors of mean pooling."""
    ids = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]
    order = np.argsort([len(row) for row in ids])
    means = []
    for first in range(0, len(order), batch):
        rows = [ids[i] for i in order[first : first + batch]]
        mask = np.arange(len(rows[-1])) < np.array([len(row) for row in rows])[:, None]
        padded = np.zeros(mask.shape, np.int64)
        padded[mask] = np.concatenate(rows)
        inputs = {"input_ids": padded, "token_type_ids": np.zeros_like(padded)}
        states = session.run(None, inputs | {"attention_mask": mask.astype(np.int64)})[0]
        means.append((mask[:, None, :].astype(np.float32) @ states)[:, 0])
    return to_unit(np.concatenate(means)[np.argsort(order)])


def to_unit(vectors: Any) -> Any:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def seconds_of(work: Callable[[], Any]) -> tuple[float, Any]:
    time.sleep(0.2)  # for the threads of the previous program to stop spinning
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--model", default="sentence-transformers/all-MiniLM-L6-v2", help="with mean pooling")
    add("--onnx", default="Xenova/all-MiniLM-L6-v2", help="the same model, as onnx/model.onnx")
    add("-f", "--file", type=Path, help="a text on each line (default: seeded sentences)")
    add("--count", type=int, default=1000, help="of seeded sentences (default: %(default)s)")
    add("--batches", type=int, nargs="+", default=[8, 16, 32, 64], help="for the peers to try")
    add("--repeat", type=int, default=3)
    add("-t", "--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--tare", type=Path, default=ROOT / "build/bin/tare")
    args = parser.parse_args()
    if min(args.count, args.repeat, args.threads, *args.batches) < 1:
        parser.error("every count must be at least 1")
    return args


def main() -> None:
    args = parse_arguments()
    texts = args.file.read_text("utf-8-sig").splitlines() if args.file else []
    texts = texts or make_sentences(args.count)
    torch.set_num_threads(args.threads)
    model = SentenceTransformer(args.model, device="cpu")
    tokenizer = Tokenizer.from_file(hf_hub_download(args.model, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(model.max_seq_length or sys.maxsize)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = args.threads
    session = onnxruntime.InferenceSession(hf_hub_download(args.onnx, "onnx/model.onnx"), options)

    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.write("".join(text + "\n" for text in texts))
        file.flush()
        command = [str(args.tare), "embed", f"hf:{args.model}", f"-t{args.threads}", "--truncate"]
        embed_with_tare([*command, "-p", texts[0]])
        model.encode(texts[:32])
        embed_with_onnx(session, tokenizer, texts[:32], 32)
        works: dict[tuple[str, str], Callable[[], Any]] = {
            ("tare", "its own"): partial(embed_with_tare, [*command, "-f", file.name])
        }
        for size in args.batches:
            works["sentence-transformers", size] = partial(model.encode, texts, batch_size=size)
            works["ONNX Runtime", size] = partial(embed_with_onnx, session, tokenizer, texts, size)
        turns = [{key: seconds_of(work) for key, work in works.items()} for _ in range(args.repeat)]

    seconds = {key: statistics.median(turn[key][0] for turn in turns) for key in works}
    vectors = {name: result for (name, _), (_, result) in turns[0].items()}
    vectors["tare"] = np.loadtxt(vectors["tare"].splitlines(), ndmin=2)
    reference = to_unit(vectors["sentence-transformers"].astype(np.float64))
    cosines = {
        name: (to_unit(rows.astype(np.float64)) * reference).sum(axis=1).min()
        for name, rows in vectors.items()
    }
    lengths = [len(encoding) for encoding in tokenizer.encode_batch(texts)]
    print(f"{len(texts)} texts of {min(lengths)} to {max(lengths)} tokens, {sum(lengths)} in all;")
    print(f"{args.threads} threads; the median of {args.repeat}.\n")
    print("| Program | Batch | Seconds | Times tare's | Least cosine with sentence-transformers |")
    print("|---|---|---|---|---|")
    for name, cosine in cosines.items():
        best, batch = min((value, key[1]) for key, value in seconds.items() if key[0] == name)
        ratio = best / seconds["tare", "its own"]
        print(f"| {name} | {batch} | {best:.2f} | {ratio:.2f} | {cosine:.9f} |")
    if min(cosines.values()) <= LEAST_COSINE:
        sys.exit(f"a cosine is not above {LEAST_COSINE}")


if __name__ == "__main__":
    main()
