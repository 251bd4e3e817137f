#!/usr/bin/env python3
"""Times tare and its peers in turns, and prints a Markdown table.

    bench/compare.py model.gguf --depth 0 --depth 4096 \\
        --peer 'llama.cpp=path/to/llama-bench -fa 0' --peer 'llama.cpp=path/to/llama-bench -fa 1'

Every program gets the same file and threads, and they take turns, so that a machine whose speed
drifts treats them alike. A name given several times is one peer with several settings: each row
shows its best. Build the peers yourself, for this CPU.

A peer is any llama-bench compatible program, such as bench/llama_cpp_bench.py. For prefill at a
depth, ik_llama.cpp needs its llama-sweep-bench as well.
"""

import argparse
import json
import os
import platform
import shlex
import statistics
import sys
from collections import defaultdict
from dataclasses import astuple
from pathlib import Path

from library import BUILD, Library
from limits import Demand, Limits, demand_of
from programs import Failure, LlamaBench, Program, SweepBench, Tare, Work, run


def figure(part: str, rate: float) -> str:
    return f"{1000 / rate:.0f} ms" if part == "start" else f"{rate:.1f}"


def measure(
    programs: list[Program], work: Work, rounds: int, build: Path | None = None
) -> Limits | None:
    """Given a build, it returns the CPU's limits as measured straight after tare's turns. A peer
    that fails is reported and left out; if tare fails, there is nothing to compare."""
    running, limits = list(programs), []
    for round_number in range(rounds):
        for program in running[:: -1 if round_number % 2 else 1]:
            label = f"{work.model.name}, depth {work.depth}, {program.name} {program.settings()}"
            try:
                samples = program.time(work)
            except (Failure, ValueError, LookupError, TypeError) as error:
                if isinstance(program, Tare):
                    sys.exit(f"{label.strip()}: {error}")
                print(f"{label.strip()}: {error}", file=sys.stderr)
                running.remove(program)
                continue
            if build and isinstance(program, Tare) and "start" not in samples:
                limits.append(measure_limits(build, work.threads))
            for part, rates in samples.items():
                program.samples[work, part] += rates
                median = figure(part, statistics.median(rates))
                print(f"{label.strip()}: {part} {median}", file=sys.stderr)
    if not limits:
        return None
    reads, floats, integers = zip(*map(astuple, limits), strict=True)
    return Limits(statistics.median(reads), max(floats), max(integers))


def measure_limits(build: Path, threads: int) -> Limits:
    try:
        outcome = run([str(build / "bin/tare-bench-limits"), str(threads)])
    except Failure as error:
        sys.exit(str(error))
    return Limits(**json.loads(outcome.output))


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
        return ["no result", ""]
    settings = f" (`{best.settings()}`)" if best.settings() else ""
    return [f"{figure(part, rate)}{settings}", f"{own_rate / rate:.2f}"]


def own_cells(tare: Tare, work: Work, part: str, demand: Demand | None) -> list[str]:
    rate, count = tare.median(work, part), work.parts()[part]
    if part == "start":
        return [f"start to first token, prompt of {count}", figure(part, rate), ""]
    label = f"{part} {count} at depth {work.depth}" if work.depth else f"{part} {count}"
    if not demand:
        share = ""
    elif part == "prefill":
        share = f"{rate / demand.prefill_rate(count, work.depth):.0%}"
    else:
        limit = demand.decode_rate(count, work.depth, tare.cache_bytes_each[work.model])
        share = f"{rate / limit:.0%} of {demand.limits.read_bytes / 1e9:.0f} GB/s"
    return [label, figure(part, rate), share]


def print_table(tare: Tare, programs: list[Program], demands: dict[Work, Demand | None]) -> None:
    peers: dict[str, list[Program]] = defaultdict(list)
    for program in programs:
        peers[program.name].append(program)
    for name, build in {p.name: p.build for p in [tare, *programs] if p.build}.items():
        print(f"{name}: {build}.")
    print()
    headings = ["tare", "Of the limit", *(cell for name in peers for cell in (name, "Ratio"))]
    print(table_row(["Model", "Work", *headings]))
    print(table_row(["---", "---", *["---:"] * len(headings)]))
    for work, demand in demands.items():
        for part in work.parts():
            cells = [work.model.stem, *own_cells(tare, work, part, demand)]
            for variants in peers.values():
                cells += peer_cells(variants, work, part, tare.median(work, part))
            print(table_row(cells))


def read_peer(text: str) -> Program:
    name, _, command = text.partition("=")
    words = shlex.split(command)
    if not name or not words:
        raise argparse.ArgumentTypeError("expected NAME=PROGRAM, followed by any arguments")
    kind = SweepBench if "sweep-bench" in Path(words[0]).name else LlamaBench
    return kind(name, [os.path.expanduser(words[0]), *words[1:]])


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("models", nargs="+", type=Path, metavar="MODEL", help="a GGUF file")
    add("--peer", action="append", default=[], type=read_peer, metavar="'NAME=PROGRAM ARGS'")
    add("--build", default=BUILD, type=Path, help="tare's build folder")
    add("--tare-args", default="", metavar="'ARGS'", help="as in --tare-args='--cache q8_0'")
    add("--prefill", type=int, default=512, help="tokens; 0 skips it (default: %(default)s)")
    add("--decode", type=int, default=64, help="tokens; 0 skips it (default: %(default)s)")
    add("--depth", type=int, action="append", help="tokens of context; repeatable (default: 0)")
    add("--starts", type=int, default=3, help="in a turn; 0 skips them (default: %(default)s)")
    add("--rounds", type=int, default=3, help="turns of each program (default: %(default)s)")
    add("--repeat", type=int, default=2, help="timings in a turn (default: %(default)s)")
    cores = len(os.sched_getaffinity(0))
    add("-t", "--threads", type=int, default=cores, help="(default: %(default)s)")
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.repeat) < 1:
        parser.error("--rounds and --repeat must be at least 1")
    return arguments


def main() -> None:
    given = read_arguments()
    tare = Tare("tare", [str(given.build / "bin/tare"), *shlex.split(given.tare_args)])
    works = []
    for model in given.models:
        sizes = given.repeat, given.threads, given.prefill, given.decode
        if given.prefill or given.decode:
            works += [Work(model, *sizes, depth) for depth in given.depth or [0]]
        if given.starts:
            works.append(Work(model, given.starts, given.threads))
    library = Library(given.build)
    demands = {}
    for work in works:
        limits = measure([tare, *given.peer], work, given.rounds, given.build)
        demands[work] = demand_of(library, work.model, limits) if limits else None

    print(f"Tokens a second, as the median of {given.rounds} turns of {given.repeat} timings.")
    print(f"CPU: {cpu_name()}; threads: {given.threads}.")
    for work, demand in demands.items():
        if demand:
            print(f"Limits beside {work.model.stem} at depth {work.depth}: {demand.limits}.")
    print_table(tare, given.peer, demands)


if __name__ == "__main__":
    main()
