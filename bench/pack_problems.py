"""Writes seeded packing problems for tare-bench-pack.

New problems are pieces of a full square, so each has a packing as small as the square. Given CSV
files are also written mirrored with other sizes, and laid over one another.
"""

import argparse
import csv
import random
from pathlib import Path

SIDE = 1024
Item = tuple[int, int, int]  # lower, upper, size


def guillotine(rng: random.Random, count: int) -> list[Item]:
    """Cuts pieces in two, the larger ones more often."""
    pieces = [(0, SIDE, SIDE)]
    while len(pieces) < count:
        areas = [(upper - lower) * size for lower, upper, size in pieces]
        index = rng.choices(range(len(pieces)), areas)[0]
        lower, upper, size = pieces[index]
        if rng.random() < 0.5 and upper - lower > 1:
            cut = rng.randrange(lower + 1, upper)
            pieces[index : index + 1] = [(lower, cut, size), (cut, upper, size)]
        elif size > 1:
            cut = rng.randrange(1, size)
            pieces[index : index + 1] = [(lower, upper, cut), (lower, upper, size - cut)]
    return pieces


def bricks(rng: random.Random, count: int) -> list[Item]:
    """Builds a wall from the bottom, with bricks of like area and very unlike shape."""
    heights = [0] * SIDE
    pieces = []
    while (floor := min(heights)) < SIDE:
        left = heights.index(floor)
        right = next((x for x in range(left, SIDE) if heights[x] != floor), SIDE)
        width = int(6 * 170 ** rng.random())
        if width > 0.7 * (right - left):
            width = right - left
        lower = rng.choice([left, right - width])
        size = max(1, min(600, int(SIDE * SIDE / count * rng.uniform(0.3, 2.5) / width)))
        walls = [heights[x] - floor for x in (lower - 1, lower + width) if 0 <= x < SIDE]
        flush = [wall for wall in walls if 0 < wall <= 2 * size]
        size = min(rng.choice(flush) if flush and rng.random() < 0.8 else size, SIDE - floor)
        heights[lower : lower + width] = [floor + size] * width
        pieces.append((lower, lower + width, size))
    return pieces


def slots(rng: random.Random, count: int) -> list[Item]:
    """Keeps the arena full while neighbours end, the large ones sooner, and divide their room."""
    live = [(0, SIDE // 32)] * 32
    pieces = []
    for time in sorted(rng.sample(range(1, SIDE), (count - len(live)) // 3)):
        rooms = [sum(size for _, size in live[i : i + 3]) for i in range(len(live) - 2)]
        at = rng.choices(range(len(rooms)), rooms)[0]
        pieces += [(lower, time, size) for lower, size in live[at : at + 3]]
        low, high = sorted(rng.sample(range(1, rooms[at]), 2))
        live[at : at + 3] = [(time, low), (time, high - low), (time, rooms[at] - high)]
    return pieces + [(lower, SIDE, size) for lower, size in live]


def read(path: Path) -> list[Item]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [(int(r["lower"]), int(r["upper"]), int(r["size"])) for r in csv.DictReader(file)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write")
    parser.add_argument("files", type=Path, nargs="*", help="problems to transform")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)

    problems = {}
    for kind in (guillotine, bricks, slots):
        for count in (150, 300, 450):
            pieces = kind(rng, count)
            problems[f"{kind.__name__}-{count}"] = pieces
            problems[f"{kind.__name__}-{count}-holes"] = rng.sample(pieces, len(pieces) * 9 // 10)
    given = [read(path) for path in arguments.files]
    for index, items in enumerate(given):
        problems[f"mirrored-{index}"] = [
            (-upper, -lower, int(size * rng.uniform(0.9, 1.1))) for lower, upper, size in items
        ]
        problems[f"overlaid-{index}"] = items + given[index - 1]

    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name, items in problems.items():
        rng.shuffle(items)
        with (arguments.folder / f"{name}.csv").open("w", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["id", "lower", "upper", "size"])
            writer.writerows((index, *item) for index, item in enumerate(items))


if __name__ == "__main__":
    main()
