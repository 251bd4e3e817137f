"""As decode.c, through Python. With no argument, it times one run of a tiny graph instead."""

import sys
import timeit
from time import perf_counter

import tare


def decode(path: str, count: int) -> None:
    reply = tare.Sequence(tare.Model(path)).prompt("Once", ignore_end=True, max_tokens=count)
    started = perf_counter()
    for _ in reply:
        print(perf_counter() - started)
        started = perf_counter()


def call(count: int = 20_000) -> None:
    graph = tare.Graph()
    x = graph.input("x", [graph.symbol("rows", 1, 4), 16])
    graph.output("y", x + x)
    session = graph.plan().load().open()
    seconds = sorted(timeit.repeat(lambda: session.run(1), number=count, repeat=9))[4]
    print(f"{seconds / count * 1e6:.1f} microseconds a run")


if __name__ == "__main__":
    decode(sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else call()
