#!/usr/bin/env python3
"""Times `tare bench` and llama-bench compatible programs in turns, and prints a Markdown table.

    bench/compare.py model.gguf --depth 0 --depth 4096 \\
        --peer 'llama.cpp=path/to/llama-bench -fa 0' --peer 'llama.cpp=path/to/llama-bench -fa 1'

Every program gets the same file and threads, and they take turns, so that a machine whose speed
drifts treats them alike. A name given several times is one peer with several settings: each row
shows its best. Build the peers yourself, for this CPU.
"""

import argparse
import json
import os
import platform
import shlex
import statistics
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# Tokens a second of each timing, by part: "prefill" or "decode".
Samples = dict[str, list[float]]


class Failure(Exception):
    """A program could not be timed."""


@dataclass(frozen=True)
class Work:
    model: Path
    prefill: int
    decode: int
    depth: int
    repeat: int
    threads: int

    def parts(self) -> dict[str, int]:
        counts = {"prefill": self.prefill, "decode": self.decode}
        return {part: count for part, count in counts.items() if count}


@dataclass
class Program:
    name: str
    command: list[str]
    is_tare: bool = False
    build: str = "build not reported"
    samples: dict[tuple[Work, str], list[float]] = field(default_factory=lambda: defaultdict(list))

    def settings(self) -> str:
        return shlex.join(self.command[1:])

    def median(self, work: Work, part: str) -> float:
        """0 if the program failed on this work."""
        return statistics.median(self.samples[work, part] or [0.0])


def output_of(command: list[str]) -> str:
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", check=False
        )
    except OSError as error:
        raise Failure(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode:
        reason = done.stderr.strip().rpartition("\n")[2]
        raise Failure(f"{shlex.join(command)} ended with status {done.returncode}: {reason}")
    return done.stdout


def flags(values: dict[str, object]) -> list[str]:
    return [str(word) for pair in values.items() for word in pair]


def time_tare(program: Program, work: Work) -> Samples:
    executable, *settings = program.command
    program.build = output_of([executable, "--version"]).split()[-1]
    options: dict[str, object] = {
        "--prefill": work.prefill,
        "--decode": work.decode,
        "--depth": work.depth,
        "--repeat": work.repeat,
        "-t": work.threads,
    }
    command = [executable, "bench", str(work.model), "--json", *flags(options), *settings]
    result = json.loads(output_of(command))
    return {part: result[f"{part}_samples"] for part in work.parts()}


def time_peer(program: Program, work: Work) -> Samples:
    options: dict[str, object] = {
        "-m": work.model,
        "-p": work.prefill,
        "-n": work.decode,
        "-r": work.repeat,
        "-t": work.threads,
        "-o": "json",
    }
    # Forks that predate this option can still be timed at depth 0.
    if work.depth:
        options["-d"] = work.depth
    tests: list[dict[str, Any]] = json.loads(output_of([*program.command, *flags(options)]))
    if len(tests) != len(work.parts()):
        raise Failure(f"{program.name} ran {len(tests)} tests; give each setting its own --peer")
    first = tests[0]
    program.build = f"build {first.get('build_number')}, commit {first.get('build_commit')}"
    return {"decode" if test["n_gen"] else "prefill": test["samples_ts"] for test in tests}


def measure(programs: list[Program], work: Work, rounds: int) -> None:
    """A peer that fails is reported and left out; if tare fails, there is nothing to compare."""
    running = list(programs)
    for round_number in range(rounds):
        for program in running[:: -1 if round_number % 2 else 1]:
            try:
                samples = (time_tare if program.is_tare else time_peer)(program, work)
            except (Failure, ValueError, KeyError, TypeError) as error:
                message = f"{program.name} failed on {work.model}: {error}"
                if program.is_tare:
                    sys.exit(message)
                print(message, file=sys.stderr)
                running.remove(program)
                continue
            for part, rates in samples.items():
                program.samples[work, part] += rates
            figures = ", ".join(f"{p} {statistics.median(r):.1f}" for p, r in samples.items())
            label = f"{program.name} {program.settings()}".strip()
            print(f"{work.model.name}, depth {work.depth}, {label}: {figures}", file=sys.stderr)


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def table_row(cells: list[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def peer_cells(variants: list[Program], work: Work, part: str, own_rate: float) -> list[str]:
    best = max(variants, key=lambda program: program.median(work, part))
    rate = best.median(work, part)
    if not rate:
        return ["fails", ""]
    settings = f" (`{best.settings()}`)" if best.settings() else ""
    return [f"{rate:.1f}{settings}", f"{own_rate / rate:.2f}"]


def print_table(programs: list[Program], works: list[Work], rounds: int) -> None:
    tare = programs[0]
    peers: dict[str, list[Program]] = defaultdict(list)
    for program in programs[1:]:
        peers[program.name].append(program)

    print(f"Tokens a second, as the median of {rounds * works[0].repeat} timings.")
    print(f"CPU: {cpu_name()}; threads: {works[0].threads}.")
    for name, program in {program.name: program for program in programs}.items():
        print(f"{name}: {program.build}.")
    print()
    headings = ["tare", *(cell for name in peers for cell in (name, f"tare / {name}"))]
    print(table_row(["Model", "Work", *headings]))
    print(table_row(["---", "---", *["---:"] * len(headings)]))
    for work in works:
        for part, count in work.parts().items():
            rate = tare.median(work, part)
            depth = f" at depth {work.depth}" if work.depth else ""
            cells = [work.model.stem, f"{part} {count}{depth}", f"{rate:.1f}"]
            for variants in peers.values():
                cells += peer_cells(variants, work, part, rate)
            print(table_row(cells))


def read_peer(text: str) -> Program:
    name, _, command = text.partition("=")
    words = shlex.split(command)
    if not name or not words:
        raise argparse.ArgumentTypeError("expected NAME=PROGRAM, followed by any arguments")
    return Program(name, [os.path.expanduser(words[0]), *words[1:]])


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("models", nargs="+", type=Path, metavar="MODEL", help="a GGUF file")
    add("--peer", action="append", default=[], type=read_peer, metavar="'NAME=PROGRAM ARGS'")
    add("--tare", default=Path(__file__).resolve().parent.parent / "build/bin/tare", type=Path)
    add("--tare-args", default="", metavar="'ARGS'", help="as in --tare-args='--cache q8_0'")
    add("--prefill", type=int, default=512, help="tokens; 0 skips it (default: %(default)s)")
    add("--decode", type=int, default=64, help="tokens; 0 skips it (default: %(default)s)")
    add("--depth", type=int, action="append", help="tokens of context; repeatable (default: 0)")
    add("--rounds", type=int, default=3, help="turns of each program (default: %(default)s)")
    add("--repeat", type=int, default=2, help="timings in a turn (default: %(default)s)")
    cores = len(os.sched_getaffinity(0))
    add("-t", "--threads", type=int, default=cores, help="(default: %(default)s)")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def main() -> None:
    given = read_arguments()
    tare = Program("tare", [str(given.tare), *shlex.split(given.tare_args)], is_tare=True)
    programs = [tare, *given.peer]
    works = [
        Work(model, given.prefill, given.decode, depth, given.repeat, given.threads)
        for model in given.models
        for depth in given.depth or [0]
    ]
    for work in works:
        measure(programs, work, given.rounds)
    print_table(programs, works, given.rounds)


if __name__ == "__main__":
    main()
