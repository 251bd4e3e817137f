#!/usr/bin/env python3
"""Compare the tare command with transformers in F32, on real models.

Needs torch and transformers, and downloads the models. For each one it checks that:

  - with --cache f32, greedy generation gives the same 64 tokens;
  - with --cache f32, each of 1,000 log-probabilities is within 0.01;
  - with the default cache, their mean error is under 0.005.

It also prints the errors of the F16 and Q8_0 caches, which have no limit of their own.
The scored text is the start of Python's own reference manual, as pydoc has it.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import torch
import transformers

MODELS = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "EleutherAI/pythia-160m"]
PROMPT = "The first thing to know about weighing a ship's cargo is"
GREEDY_TOKENS = 64
SCORED_TOKENS = 1000
F32_LARGEST_ERROR = 0.01
DEFAULT_MEAN_ERROR = 0.005


def tare(command: Path, text: str, *arguments: str) -> Any:
    line = [str(command), *arguments, "--json", "-f", "-"]
    result = subprocess.run(line, input=text.encode(), stdout=subprocess.PIPE, check=False)
    if result.returncode:
        sys.exit(f"{' '.join(line)} failed with status {result.returncode}")
    return json.loads(result.stdout)


def report(name: str, finding: str, passed: bool) -> bool:
    print(f"{'ok  ' if passed else 'FAIL'} {name}: {finding}", flush=True)
    return passed


def compare_greedy(command: Path, name: str, model: Any, tokenizer: Any) -> bool:
    tokens = tokenizer(PROMPT).input_ids
    for _ in range(GREEDY_TOKENS):
        tokens.append(int(model(torch.tensor([tokens]), logits_to_keep=1).logits[0, -1].argmax()))
    expected = tokens[-GREEDY_TOKENS:]
    options = ["--cache", "f32", "--temp", "0", "--ignore-eos", "-n", str(GREEDY_TOKENS)]
    got = tare(command, PROMPT, "run", f"hf:{name}", *options)["tokens"]
    same = sum(a == b for a, b in zip(got, expected))
    return report(name, f"{same} of {GREEDY_TOKENS} greedy tokens are the same", got == expected)


def compare_scores(command: Path, name: str, model: Any, tokenizer: Any) -> bool:
    manual = " ".join((topics["objects"] + topics["execmodel"]).split())
    whole = tokenizer(manual, return_offsets_mapping=True, verbose=False)
    text = manual[: whole.offset_mapping[SCORED_TOKENS][1]]
    tokens = tokenizer(text).input_ids
    assert len(tokens) > SCORED_TOKENS
    logits = model(torch.tensor([tokens])).logits[0, :-1]
    expected = logits.double().log_softmax(-1)[range(len(logits)), tokens[1:]]

    passed = True
    for cache in "f32", "default", "f16", "q8_0":
        options = [] if cache == "default" else ["--cache", cache]
        got = tare(command, text, "score", f"hf:{name}", *options)
        if got["tokens"] != tokens:
            return report(name, "the text's tokens differ", False)
        errors = (torch.tensor(got["logprobs"], dtype=torch.float64) - expected).abs()
        largest, mean = float(errors.max()), float(errors.mean())
        finding = f"{cache} cache, {len(errors)} scores: worst error {largest:.2g}, mean {mean:.2g}"
        if cache in ("f16", "q8_0"):
            print(f"     {name}: {finding}")
        else:
            within = largest < F32_LARGEST_ERROR if cache == "f32" else mean < DEFAULT_MEAN_ERROR
            passed &= report(name, finding, within)
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="*", default=MODELS, metavar="OWNER/NAME")
    default = Path(__file__).resolve().parent.parent / "build/bin/tare"
    parser.add_argument("--tare", type=Path, default=default, help="default: build/bin/tare")
    args = parser.parse_args()
    if not args.tare.is_file():
        parser.error(f"{args.tare} is not there; build it, or name it with --tare")
    torch.set_grad_enabled(False)
    passed = True
    for name in args.models:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        passed &= compare_greedy(args.tare, name, model, tokenizer)
        passed &= compare_scores(args.tare, name, model, tokenizer)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
