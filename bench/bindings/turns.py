#!/usr/bin/env python3
"""Times decoding through each binding in turns, and prints the median time of a token.

    bench/bindings/turns.py model.gguf C=build/bin/tare-bench-decode C++=build/bin/tare-bench-decode-cpp \\
        Rust=bindings/rust/target/release/examples/decode 'Python=python bench/bindings/decode.py'

All must use the same build of the libraries. The first is what the others are compared with.
"""

import argparse
import shlex
import subprocess
from statistics import median


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("programs", nargs="+", metavar="NAME=COMMAND")
    parser.add_argument("--tokens", default="64")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    programs = dict(each.split("=", 1) for each in arguments.programs)
    times: dict[str, list[float]] = {name: [] for name in programs}
    for _ in range(arguments.rounds):
        for name, command in programs.items():
            words = [*shlex.split(command), arguments.model, arguments.tokens]
            times[name].append(median(map(float, subprocess.check_output(words).split())))
    first = next(iter(times.values()))
    print("| Through | Microseconds a token | Ratio |\n|---|---:|---:|")
    for name, own in times.items():
        ratio = median(a / b for a, b in zip(own, first))
        print(f"| {name} | {median(own) * 1e6:.1f} | {ratio:.3f} |")


if __name__ == "__main__":
    main()
