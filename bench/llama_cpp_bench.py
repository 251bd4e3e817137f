#!/usr/bin/env python3
"""A llama-bench over the llama-cpp-python package, with the options that compare.py gives."""

import argparse
import json
import random
import time

import llama_cpp


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("-m", "--model", required=True)
    add("-p", "--n-prompt", type=int, default=512)
    add("-n", "--n-gen", type=int, default=128)
    add("-d", "--n-depth", type=int, default=0)
    add("-r", "--repetitions", type=int, default=5)
    add("-t", "--threads", type=int)
    add("-fa", "--flash-attn", type=int, choices=(0, 1), default=1)
    add("-o", "--output", choices=["json"])
    add("--no-warmup", action="store_true")
    return parser.parse_args()


def main() -> None:
    given = read_arguments()
    depth = given.n_depth
    context = depth + max(given.n_prompt, given.n_gen)
    model = llama_cpp.Llama(
        given.model,
        n_ctx=context,
        n_threads=given.threads,
        n_threads_batch=given.threads,
        flash_attn=bool(given.flash_attn),
        verbose=False,
    )
    tokens = random.Random(0).choices(range(model.n_vocab()), k=context)
    model.eval(tokens[:depth])

    def rate(count: int, step: int) -> float:
        model.n_tokens = depth  # the next evaluation drops the rest of the cache
        start = time.perf_counter()
        for first in range(depth, depth + count, step):
            model.eval(tokens[first : first + step])
        return count / (time.perf_counter() - start)

    tests = []
    for prompt, generated in (given.n_prompt, 0), (0, given.n_gen):
        count, step = prompt + generated, prompt or 1
        if count and not given.no_warmup:
            rate(step, step)
        if count:
            samples = [rate(count, step) for _ in range(given.repetitions)]
            test = {"n_prompt": prompt, "n_gen": generated, "samples_ts": samples}
            tests.append(test | {"build_number": llama_cpp.__version__})
    print(json.dumps(tests), flush=True)


if __name__ == "__main__":
    main()
