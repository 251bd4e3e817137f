#!/usr/bin/env python3
"""Times a process from its start to its first token, and prints a Markdown table.

    bench/startup.py model.gguf --context 2048 --peer 'path/to/program {model} {context} {prompt}'

A peer is any command that loads the model, evaluates the prompt and prints a token, with nothing on
standard output before that. Programs take turns, after one round that warms the caches. The default
prompt is 16 tokens to the files of scripts/shape_gguf.py.
"""

import argparse
import shlex
import statistics
import subprocess
import sys
import time
from pathlib import Path

TARE = "run {model} --ctx {context} -p {prompt} -n 1 --temp 0 --ignore-eos"


def seconds_to_first_byte(command: list[str]) -> float:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        first = process.stdout.read(1)
        seconds = time.perf_counter() - start
        process.communicate()
    if process.returncode or not first:
        sys.exit(f"{shlex.join(command)} gave no token")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="+")
    parser.add_argument("--tare", default=str(Path(__file__).parent.parent / "build/bin/tare"))
    parser.add_argument("--options", default="", help="more arguments for tare")
    parser.add_argument("--peer", action="append", default=[], help="may be repeated")
    parser.add_argument("--context", type=int, default=1024)
    parser.add_argument("--prompt", default="abcdefghijklmnop")
    parser.add_argument("--repeat", type=int, default=5)
    arguments = parser.parse_args()
    templates = [f"{shlex.quote(arguments.tare)} {TARE} {arguments.options}", *arguments.peer]
    peers = "".join(f" Peer {i}, ms | Ratio |" for i in range(1, len(templates)))
    print(f"| Model | tare, ms |{peers}\n|---|" + "---:|" * (2 * len(templates) - 1))
    for model in arguments.models:
        fields = {"model": model, "context": arguments.context, "prompt": arguments.prompt}
        commands = [[word.format(**fields) for word in shlex.split(line)] for line in templates]
        rounds = [[seconds_to_first_byte(c) for c in commands] for _ in range(arguments.repeat + 1)]
        ours, *theirs = (statistics.median(times) * 1e3 for times in zip(*rounds[1:]))
        cells = "".join(f" {other:.0f} | {other / ours:.1f} |" for other in theirs)
        print(f"| {Path(model).name} | {ours:.0f} |{cells}", flush=True)


if __name__ == "__main__":
    main()
