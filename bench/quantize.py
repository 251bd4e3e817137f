#!/usr/bin/env python3
"""Measures quantising while loading, and prints a Markdown table. Needs numpy.

    bench/quantize.py error model.safetensors --ggml path/to/libggml-base.so
    bench/quantize.py perplexity hf:openai-community/gpt2 --device cpu --device vulkan0

`error` quantises a sample of the file's matrices with libtare and with ggml, on one thread each,
and compares their root-mean-square errors and best times. tare's is of a whole tare_program_load.
`perplexity` scores the start of Python's reference manual, as pydoc has it, at each type.
"""

import argparse
import ctypes
import json
import subprocess
import timeit
from collections.abc import Callable
from ctypes import byref, c_int64, c_uint32, c_void_p
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

TYPES = ["q8_0", "q6_k", "q5_k", "q5_1", "q5_0", "q4_k", "q4_1", "q4_0"]
F32 = 1
WIDTH = 256
VALUES_PER_MATRIX = 128 * WIDTH
COPIES = 8  # of the sample in a load, whose fixed costs would otherwise be half of its time


def address(array: NDArray[Any]) -> c_void_p:
    return c_void_p(array.ctypes.data)


def best_time(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=3))


def sample_matrices(path: Path) -> Floats:
    """The first values of each matrix, as they are stored."""
    data = np.memmap(path, mode="r")
    start = 8 + int.from_bytes(bytes(data[:8]), "little")
    parts = []
    for name, entry in json.loads(bytes(data[8:start])).items():
        if name.endswith("weight") and len(entry["shape"]) == 2:
            first, end = entry["data_offsets"]
            raw = np.array(data[start + first : start + end][: 4 * VALUES_PER_MATRIX])
            if entry["dtype"] == "BF16":
                raw = raw.view("<u2").astype("<u4") << 16
            values = raw.view("<f2" if entry["dtype"] == "F16" else "<f4")[:VALUES_PER_MATRIX]
            parts.append(values[: len(values) // WIDTH * WIDTH].astype(np.float32))
    return np.concatenate(parts)


def with_tare(tare: ctypes.CDLL, name: str, values: Floats) -> tuple[Floats, float]:
    error = ctypes.create_string_buffer(1024)

    def create(function: Any, *arguments: Any) -> c_void_p:
        handle = c_void_p()
        if function(*arguments, byref(handle), error):
            raise RuntimeError(error.raw[4:].split(b"\0")[0].decode())
        return handle

    tare.tare_type_find.restype = ctypes.POINTER(c_uint32)
    tare.tare_session_view.restype = ctypes.POINTER(c_void_p)
    one_thread = (c_uint32 * 4)(16, 0, 1, 0)
    runtime = create(tare.tare_runtime_create, one_thread)
    graph = create(tare.tare_graph_create, runtime)
    shape = (c_int64 * 2)(len(values) // WIDTH, WIDTH)
    x = tare.tare_graph_constant(graph, None, F32, 2, shape, address(values))
    x = tare.tare_graph_cast(graph, x, tare.tare_type_find(name.encode())[1])
    rows = np.arange(shape[0], dtype=np.int32)
    indices = tare.tare_graph_input(graph, None, tare.tare_type_find(b"i32")[1], 1, shape)
    y = tare.tare_graph_output(graph, None, tare.tare_graph_gather(graph, x, indices))
    plan = create(tare.tare_plan_create, graph, None)
    seconds = best_time(
        lambda: tare.tare_program_release(create(tare.tare_program_load, plan, None))
    )
    program = create(tare.tare_program_load, plan, None)
    session = create(tare.tare_session_open, program)
    result = np.empty_like(values)
    ctypes.memmove(tare.tare_session_view(session, indices)[2], address(rows), rows.nbytes)
    if tare.tare_session_run(session, 0, None, 0, None):
        raise RuntimeError("looking the rows up failed")
    ctypes.memmove(address(result), tare.tare_session_view(session, y)[2], result.nbytes)
    tare.tare_session_release(session)
    tare.tare_program_release(program)
    tare.tare_plan_release(plan)
    tare.tare_graph_release(graph)
    tare.tare_runtime_release(runtime)
    return result, seconds


def with_ggml(ggml: ctypes.CDLL, name: str, values: Floats) -> tuple[Floats, float]:
    name = name.replace("k", "K")
    blocks, result = np.ones(2 * len(values), np.uint8), np.empty_like(values)
    quantize = ggml[f"quantize_row_{name}_ref"]
    seconds = best_time(lambda: quantize(address(values), address(blocks), c_int64(len(values))))
    ggml[f"dequantize_row_{name}"](address(blocks), address(result), c_int64(len(values)))
    return result, seconds


def compare_errors(arguments: argparse.Namespace) -> None:
    tare = ctypes.CDLL(str(arguments.build / "lib/libtare.so"))
    ggml = ctypes.CDLL(arguments.ggml)
    values = sample_matrices(arguments.file)
    print("| Type | RMS error | ggml's | Ratio | ns a value | ggml's |\n|---|" + "---:|" * 5)
    for name in TYPES:
        result, seconds = with_tare(tare, name, np.tile(values, COPIES))
        runs = [(result[: len(values)], seconds / COPIES), with_ggml(ggml, name, values)]
        ours, theirs = (float(np.sqrt(np.mean((y - values) ** 2, dtype=float))) for y, _ in runs)
        times = " | ".join(f"{seconds / len(values) * 1e9:.2f}" for _, seconds in runs)
        print(f"| {name} | {ours:.3g} | {theirs:.3g} | {ours / theirs:.3f} | {times} |")


def compare_perplexities(arguments: argparse.Namespace) -> None:
    text = " ".join((topics["objects"] + topics["execmodel"]).split())[: arguments.characters]
    devices = arguments.device or ["cpu"]
    print(f"| Type | Weights, MiB | {' | '.join(devices)} |\n|---|---:|" + "---:|" * len(devices))
    for name in arguments.type or ["none", *TYPES]:
        command = [arguments.build / "bin/tare", "score", arguments.model, "--json", "-p", text]
        command += [] if name == "none" else ["--quantize", name]
        results = [json.loads(subprocess.check_output([*command, "--device", d])) for d in devices]
        weights = sum(pool["weights"] for pool in results[0]["pools"]) / 2**20
        cells = " | ".join(f"{result['perplexity']:.2f}" for result in results)
        print(f"| {name} | {weights:.0f} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build")
    commands = parser.add_subparsers(required=True)
    error = commands.add_parser("error")
    error.set_defaults(run=compare_errors)
    error.add_argument("file", type=Path)
    error.add_argument("--ggml", required=True)
    perplexity = commands.add_parser("perplexity")
    perplexity.set_defaults(run=compare_perplexities)
    perplexity.add_argument("model")
    perplexity.add_argument("--device", action="append")
    perplexity.add_argument("--type", action="append", choices=["none", *TYPES])
    perplexity.add_argument("--characters", type=int, default=4000)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
