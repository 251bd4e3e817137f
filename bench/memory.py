#!/usr/bin/env python3
"""Measures tare's memory plans on the shapes of published models, and prints Markdown tables.

    bench/memory.py [working] [planning] [resident] [--llama-bench PATH]

  working    activations plus workspace against llama.cpp's compute buffer, and the arena
  planning   time and memory of `tare plan`, and how the time grows with the layers
  resident   peak resident memory of `tare run` on a full context, against the planned total

The models come from scripts/shape_gguf.py, into a temporary folder that takes up to 1 GB.
The exit status is 1 if a target is missed.
"""

import argparse
import json
import math
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compare import cpu_name, table_row

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "scripts"))
import shape_gguf

MIB = 1 << 20
AMPLE = "host=1TiB"
DOES_NOT_FIT = 3

# Each shape's file type, and llama.cpp's compute buffer at batch 512 in MiB, as recorded for b9222.
WORKING_SHAPES = {
    "gpt2": ("f16", 101),
    "smollm2-135m": ("q8_0", 99),
    "santacoder": ("q4_0", 104),
    "qwen2.5-0.5b": ("q4_k_m", 321),
    "llama3.2-1b": ("q4_k_m", 258),
    "qwen2.5-coder-14b": ("q4_k_m", 317),
    "starcoder-15b": ("q4_0", 120),
    "gptneox-20b": ("q4_0", 122),
    "llama-65b": ("q4_k_m", 199),
}
RESIDENT_RUNS = [
    ("gpt2", "f32", ""),
    ("smollm2-135m", "q8_0", ""),
    ("smollm2-135m", "q8_0", "--device blas"),
    ("qwen2.5-0.5b", "q4_k_m", ""),
    ("qwen2.5-0.5b", "q4_k_m", "--no-mmap --cache q8_0"),
    ("llama3.2-1b", "q4_k_m", ""),
    ("santacoder", "q4_0", ""),
    ("pythia-1.4b", "q4_0", ""),
]


@dataclass(frozen=True)
class Outcome:
    result: dict[str, Any]
    seconds: float
    peak_bytes: int  # never less than this script's own, which a child starts from

    def host(self, line: str) -> int:
        return int(self.result["pools"][0][line])


class NotBuilt(Exception):
    """tare does not have the model's family."""


@dataclass
class Bench:
    tare: Path
    llama_bench: Path | None
    context: int
    missed: int = 0

    def run(self, *words: object) -> Outcome:
        command = [str(word) for word in (self.tare, *words, "--json")]
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
            assert child.stdout
            output = child.stdout.read()
            _, wait_status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(wait_status)
        seconds = time.perf_counter() - started
        result = json.loads(output) if child.returncode >= 0 and output else {}
        if child.returncode and (words[0], child.returncode) != ("plan", DOES_NOT_FIT):
            reason = result.get("error", f"status {child.returncode}")
            if "architecture" in reason:
                raise NotBuilt
            sys.exit(f"{shlex.join(command[:3])} failed: {reason}")
        return Outcome(result, seconds, usage.ru_maxrss * 1024)

    def plan(self, model: Path, budget: str) -> Outcome:
        """The median of five, by time."""
        outcomes = [self.run("plan", model, "--budget", budget) for _ in range(5)]
        return sorted(outcomes, key=lambda outcome: outcome.seconds)[2]

    def judge(self, figure: str, is_met: bool) -> str:
        self.missed += not is_met
        return figure if is_met else f"**{figure} (missed)**"


@contextmanager
def shape_file(name: str, file_type: str, fill: str = "hole", layers: int = 0) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="tare-shape-") as folder:
        path = Path(folder, f"{name}.gguf")
        # In a process of its own, so that this one stays smaller than the ones it measures.
        script = [sys.executable, shape_gguf.__file__, name, file_type, str(path)]
        subprocess.run([*script, "--fill", fill, "--layers", str(layers)], check=True)
        yield path


def begin_table(caption: str, *headings: str) -> None:
    print(f"\n{caption}\n")
    print(table_row(list(headings)))
    print(table_row(["---", *["---:"] * (len(headings) - 1)]))


def print_row(*cells: object) -> None:
    print(table_row([str(cell) for cell in cells]), flush=True)


def peer_buffer_mib(llama_bench: Path, name: str, file_type: str) -> float:
    """Layers share the buffer, so two will do; and the peer reports it before it computes."""
    with shape_file(name, file_type, layers=2) as model:
        command = [str(llama_bench), "-m", str(model), "-p", "512", "-n", "0", "-v"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as peer:
            for line in peer.stderr or []:
                if found := re.search(rb"compute buffer size = +([\d.]+) MiB", line):
                    peer.kill()
                    return float(found[1])
    sys.exit(f"{llama_bench} reported no compute buffer for {name}")


def measure_working(bench: Bench) -> None:
    source = "measured on two layers of each shape" if bench.llama_bench else "recorded for b9222"
    begin_table(
        "Activations plus workspace in MiB, at `--batch 512` and the default context, against "
        f"llama.cpp's compute buffer ({source}). Targets: a ratio of at most 0.5 on each shape and "
        "0.2 as a geometric mean; an arena at most 1% above its lower bound.",
        *("Shape", "Context", "tare", "llama.cpp", "Ratio", "Arena above its bound"),
    )
    ratios = []
    for name, (file_type, recorded_mib) in WORKING_SHAPES.items():
        try:
            with shape_file(name, file_type) as model:
                plan = bench.run("plan", model, "--batch", 512, "--budget", AMPLE)
        except NotBuilt:
            print_row(f"{name} {file_type}", "", "not built", "", "", "")
            continue
        own = (plan.host("activations") + plan.host("workspace")) / MIB
        peer = bench.llama_bench
        peer_mib = peer_buffer_mib(peer, name, file_type) if peer else recorded_mib
        ratios.append(own / peer_mib)
        excess = plan.result["arena_bytes"] / plan.result["arena_lower_bound_bytes"] - 1
        print_row(
            *(f"{name} {file_type}", plan.result["context"], f"{own:.1f}", f"{peer_mib:.0f}"),
            bench.judge(f"{ratios[-1]:.3f}", ratios[-1] <= 0.5),
            bench.judge(f"{excess:.2%}", excess <= 0.01),
        )
    mean = statistics.geometric_mean(ratios)
    print_row("Geometric mean", "", "", "", bench.judge(f"{mean:.3f}", mean <= 0.2), "")


def measure_planning(bench: Bench) -> None:
    begin_table(
        "`tare plan` on q4_k_m files, from start to exit, as the median of five. A smaller budget "
        "makes it search for what fits. No peak reads lower than this script's own memory. "
        "Targets: under 0.5 s and 100 MiB.",
        *("Shape", "Budget", "Fits", "Seconds", "Peak MiB"),
    )
    for name, tight in ("llama-65b", "host=38GiB"), ("qwen2.5-coder-14b", "host=9GiB"):
        with shape_file(name, "q4_k_m") as model:
            for budget in AMPLE, tight, "host=1GiB":
                plan = bench.plan(model, budget)
                fits = f"context {plan.result['context']}" if plan.result["fits"] else "no"
                print_row(
                    *(name, budget.removeprefix("host="), fits),
                    bench.judge(f"{plan.seconds:.3f}", plan.seconds < 0.5),
                    bench.judge(f"{plan.peak_bytes / MIB:.0f}", plan.peak_bytes < 100 * MIB),
                )

    begin_table(
        "The same for llama-65b with more layers. Target: about linear, taken as at most twice "
        "the time for each node that 80 layers take.",
        *("Layers", "Nodes", "Seconds", "Microseconds a node", "Peak MiB"),
    )
    costs = []
    for layers in 80, 160, 400, 800:
        with shape_file("llama-65b", "q4_k_m", layers=layers) as model:
            plan = bench.plan(model, AMPLE)
        nodes = sum(plan.result["nodes"].values())
        costs.append(plan.seconds / nodes * 1e6)
        cost = bench.judge(f"{costs[-1]:.1f}", costs[-1] <= 2 * costs[0])
        print_row(layers, nodes, f"{plan.seconds:.3f}", cost, f"{plan.peak_bytes / MIB:.0f}")


def unread_bytes(name: str, file_type: str) -> int:
    """An embedding that is not also the head is read only in the few rows that are looked up."""
    shape = shape_gguf.SHAPES[name]
    tensor, dims = next(shape_gguf.tensors(shape))
    stored = shape_gguf.TYPES[shape_gguf.type_of(tensor, dims, shape, file_type)]
    return 0 if shape.tied else math.prod(dims) // stored.values * stored.size


def measure_resident(bench: Bench) -> None:
    begin_table(
        "Peak resident memory of `tare run` in MiB, with random weights and the context filled to "
        "its last token. Target: never above the planned host total, and within 3% or 8 MiB of "
        "it, beside embedding rows that were not read.",
        *("Shape", "Context", "Planned", "Peak", "Unread rows", "Below the plan", "Allowed"),
    )
    for name, file_type, options in RESIDENT_RUNS:
        label = f"{name} {file_type}" + (f" `{options}`" if options else "")
        context = min(bench.context, shape_gguf.SHAPES[name].context)
        try:
            with shape_file(name, file_type) as model:
                bench.run("plan", model)
        except NotBuilt:
            print_row(label, "", "not built", "", "", "", "")
            continue
        with shape_file(name, file_type, "random") as model:
            prompt = "~" * (context - 16)  # a token each
            words = ["-p", prompt, "--ctx", context, "--ignore-eos", "--seed", 1, *options.split()]
            run = bench.run("run", model, *words)
        if run.result["stop"] != "context":
            sys.exit(f"{label} stopped before its context was full")
        total, unread = run.host("total"), unread_bytes(name, file_type)
        below, allowed = total - unread - run.peak_bytes, max(0.03 * total, 8 * MIB)
        print_row(
            *(label, context, *(f"{size / MIB:.1f}" for size in (total, run.peak_bytes, unread))),
            bench.judge(f"{below / MIB:.1f}", run.peak_bytes <= total and below <= allowed),
            f"{allowed / MIB:.1f}",
        )


PARTS = {"working": measure_working, "planning": measure_planning, "resident": measure_resident}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help="default: all")
    add("--tare", type=Path, default=ROOT / "build/bin/tare")
    add("--llama-bench", type=Path, help="measure its compute buffers, instead of recorded ones")
    add("--context", type=int, default=2048, help="to fill, at most (default: %(default)s)")
    given = parser.parse_args()
    if not set(given.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    if given.context <= 16:
        parser.error("--context must be more than 16")
    for program in given.tare, given.llama_bench:
        if program and not os.access(program, os.X_OK):
            parser.error(f"cannot run {program}")

    bench = Bench(given.tare.absolute(), given.llama_bench, given.context)
    print(f"CPU: {cpu_name()}; cores: {len(os.sched_getaffinity(0))}.")
    for part in given.parts or PARTS:
        PARTS[part](bench)
    if bench.missed:
        sys.exit(f"targets missed: {bench.missed}")


if __name__ == "__main__":
    main()
