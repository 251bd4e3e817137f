"""Timing one program on one piece of work: tare, llama-bench, or ik_llama.cpp's sweep-bench."""

import json
import shlex
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

# Timings by part: tokens a second of "prefill" or "decode", or starts a second of "start".
Samples = dict[str, list[float]]

START_TOKENS = 16
START_CONTEXT = 256  # what llama.cpp rounds so short a context up to


class Failure(Exception):
    """A program could not be timed."""


@dataclass(frozen=True)
class Work:
    """With neither prefill nor decode, it is the time from process start to the first token."""

    model: Path
    repeat: int
    threads: int
    prefill: int = 0
    decode: int = 0
    depth: int = 0

    def parts(self) -> dict[str, int]:
        counts = {"prefill": self.prefill, "decode": self.decode}
        return {part: count for part, count in counts.items() if count} or {"start": START_TOKENS}


@dataclass
class Outcome:
    output: str
    messages: str
    seconds: float  # until the output held the marker


def run(command: list[str], marker: str = "") -> Outcome:
    output, seconds = b"", 0.0
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        try:
            process = subprocess.Popen(command, 0, stdout=subprocess.PIPE, stderr=log)
        except OSError as error:
            raise Failure(f"cannot run {command[0]}: {error.strerror}") from error
        with process:
            while process.stdout and (piece := process.stdout.read(1 << 16)):
                output += piece
                if not seconds and marker.encode() in output:
                    seconds = time.perf_counter() - start
        log.seek(0)
        messages = log.read().decode(errors="replace")
    if process.returncode or (marker and not seconds):
        reason = messages.strip().rpartition("\n")[2]
        raise Failure(f"{shlex.join(command)} failed with status {process.returncode}: {reason}")
    return Outcome(output.decode(errors="replace"), messages, seconds)


def flags(values: dict[str, object]) -> list[str]:
    return [str(word) for pair in values.items() for word in pair]


def time_starts(command: list[str], marker: str, repeat: int) -> Samples:
    """An untimed start warms the caches."""
    return {"start": [1 / run(command, marker).seconds for _ in range(repeat + 1)][1:]}


@dataclass
class Program:
    name: str
    command: list[str]
    build: str = ""
    samples: dict[tuple[Work, str], list[float]] = field(default_factory=lambda: defaultdict(list))

    def settings(self) -> str:
        return shlex.join(self.command[1:])

    def median(self, work: Work, part: str) -> float:
        """0 if the program failed on this work, or has no way to time it."""
        return statistics.median(self.samples[work, part] or [0.0])

    def time(self, work: Work) -> Samples:
        raise NotImplementedError


@dataclass
class Tare(Program):
    cache_bytes_each: dict[Path, float] = field(default_factory=dict)  # for a token of context

    def words(self, verb: str, work: Work, options: dict[str, object]) -> list[str]:
        common = [str(work.model), "--json", "-t", str(work.threads), *self.command[1:]]
        return [self.command[0], verb, *common, *flags(options)]

    def first_token(self, work: Work, words: int) -> list[str]:
        return self.words("run", work, {"-p": " t" * words, "-n": 1, "--ctx": START_CONTEXT})

    def time(self, work: Work) -> Samples:
        self.build = run([self.command[0], "--version"]).output.split()[-1]
        if "start" in work.parts():
            added = json.loads(run(self.first_token(work, 1)).output)["prompt_tokens"] - 1
            return time_starts(self.first_token(work, START_TOKENS - added), "tokens", work.repeat)
        sizes = {"--prefill": work.prefill, "--decode": work.decode, "--depth": work.depth}
        command = self.words("bench", work, {**sizes, "--repeat": work.repeat})
        result = json.loads(run(command).output)
        state_bytes = sum(pool["state"] for pool in result["pools"])
        self.cache_bytes_each[work.model] = state_bytes / result["context"]
        return {part: result[f"{part}_samples"] for part in work.parts()}


class LlamaBench(Program):
    @cached_property
    def help(self) -> str:
        return run([*self.command, "--help"]).output

    def words(self, work: Work, options: dict[str, object]) -> list[str]:
        common = {"-m": work.model, "-t": work.threads, "-o": "json"}
        return [*self.command, *flags(common | options)]

    def time(self, work: Work) -> Samples:
        if "start" in work.parts():
            cold = ["--no-warmup"] if "--no-warmup" in self.help else ["-w", "0"]
            command = self.words(work, {"-p": START_TOKENS, "-n": 0, "-r": 1}) + cold
            return time_starts(command, "samples_ts", work.repeat)
        sizes: dict[str, object] = {"-p": work.prefill, "-n": work.decode}
        if work.depth and "--n-depth" in self.help:
            sizes["-d"] = work.depth
        elif work.depth and work.decode:
            # ik_llama.cpp's can only decode at a depth.
            sizes = {"-p": 0, "-n": 0, "-gp": f"{work.depth},{work.decode}"}
        elif work.depth:
            return {}
        output = run(self.words(work, {**sizes, "-r": work.repeat})).output
        tests: list[dict[str, Any]] = json.loads(output)
        samples = {"decode" if test["n_gen"] else "prefill": test["samples_ts"] for test in tests}
        if len(samples) != len(tests):
            raise Failure(f"it ran {len(tests)} tests; give each setting its own --peer")
        known = (key for key in ("build_number", "build_commit") if key in tests[0])
        self.build = ", ".join(f"{key.replace('_', ' ')} {tests[0][key]}" for key in known)
        return samples


class SweepBench(Program):
    """It times each batch once while it fills a context, and so serves only at a depth."""

    def time(self, work: Work) -> Samples:
        if not work.depth:
            return {}
        batch = work.prefill or 512
        if work.depth % batch or work.decode > batch:
            raise Failure(f"it needs a depth that is a multiple of {batch}, and a shorter decode")
        options = {"-m": work.model, "-t": work.threads, "-c": work.depth + batch, "-ub": batch}
        options |= {"-n": max(work.decode, 1), "--sweep-stride": work.depth // batch}
        with tempfile.TemporaryDirectory() as folder:
            options |= {"--output-format": "jsonl", "--log-file": f"{folder}/sweep"}
            lines = run([*self.command, *flags(options)]).messages.splitlines()
        rows = [json.loads(line) for line in lines if line.startswith('{"n_kv_max"')]
        row = {row["n_kv"]: row for row in rows}[work.depth]
        rates = {"prefill": row["speed_pp"], "decode": row["speed_tg"]}
        return {part: [rates[part]] for part in work.parts()}
