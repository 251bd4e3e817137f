#!/usr/bin/env python3
"""Times `tare run` with and without --draft in turns, on a reply that repeats its prompt and on one
that does not. It needs a real model that takes ChatML.

    bench/draft.py hf:HuggingFaceTB/SmolLM2-135M-Instruct -- --quantize q8_0
"""

import argparse
import re
import subprocess
from pathlib import Path
from statistics import median

CODE = """```python
def summarise(orders, prices, discount):
    total = 0
    missing = []
    for order in orders:
        if order.name not in prices:
            missing.append(order.name)
            continue
        cost = prices[order.name] * order.count
        if order.count >= 10:
            cost = cost * (1 - discount)
        total += cost
    if missing:
        raise KeyError("no price for " + ", ".join(sorted(missing)))
    average = total / len(orders) if orders else 0
    return {"sum": round(total, 2), "average": round(average, 2), "count": len(orders)}
```"""
TURN = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n{}"
EDIT = TURN.format(
    f"Repeat this code exactly, but rename the variable `total` to `result`:\n\n{CODE}",
    CODE.partition("total")[0] + "result = 0\n",
)
STORY = TURN.format("Write a long story about a lighthouse keeper who finds a letter.", "")
WORK = {
    "Editing code": ["-p", EDIT, "--temp", "0", "-n", "140"],
    "Writing a story": ["-p", STORY, "--seed", "1", "-n", "200", "--ignore-eos"],
}


def rate(command: list[str]) -> tuple[float, str]:
    done = subprocess.run([*command, "-v"], capture_output=True, text=True, check=True)
    return float(re.findall(r"new tokens at ([\d.]+)", done.stderr)[0]), done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("options", nargs="*", help="more for tare run")
    parser.add_argument("--tare", default=str(Path(__file__).parents[1] / "build/bin/tare"))
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    print("| Work | Tokens a second | With --draft | Ratio | Same text |\n|---|---:|---:|---:|---|")
    for name, work in WORK.items():
        command = [arguments.tare, "run", arguments.model, *work, *arguments.options]
        pairs = [(rate(command), rate([*command, "--draft"])) for _ in range(arguments.rounds)]
        plain, drafted = (median(pair[side][0] for pair in pairs) for side in (0, 1))
        ratio = median(b[0] / a[0] for a, b in pairs)
        same = all(a[1] == b[1] for a, b in pairs)
        print(f"| {name} | {plain:.1f} | {drafted:.1f} | {ratio:.3f} | {'yes' if same else 'no'} |")


if __name__ == "__main__":
    main()
