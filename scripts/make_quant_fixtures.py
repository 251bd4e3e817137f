#!/usr/bin/env python3
"""Write seeded blocks of each quantised type, with the values that the gguf package decodes.

The output is C, so that the tests can also run under an emulator without finding a file.
Needs numpy and gguf.
"""

from __future__ import annotations

import textwrap
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from gguf.constants import GGML_QUANT_SIZES, GGMLQuantizationType
from gguf.quants import dequantize

OUTPUT = Path(__file__).resolve().parent.parent / "tests/plugins/cpu/product/fixtures.inc"
VALUES = 256

# Where a block keeps its F16 scales. Random bytes there could be NaN.
SCALE_OFFSETS = {
    "Q4_0": (0,),
    "Q4_1": (0, 2),
    "Q5_0": (0,),
    "Q5_1": (0, 2),
    "Q8_0": (0,),
    "Q4_K": (0, 2),
    "Q5_K": (0, 2),
    "Q6_K": (208,),
    "Q2_K": (80, 82),
    "Q3_K": (108,),
    "IQ4_NL": (0,),
    "IQ4_XS": (0,),
}


def c_array(item_type: str, items: Iterable[str]) -> str:
    lines = textwrap.fill(", ".join(items), 100, initial_indent="  ", subsequent_indent="  ")
    return f" (const {item_type}[]){{\n{lines}}}"


def fixture(name: str, random: np.random.Generator) -> str:
    quant_type = GGMLQuantizationType[name]
    block_values, block_bytes = GGML_QUANT_SIZES[quant_type]
    count = VALUES // block_values
    blocks = random.integers(0, 256, (count, block_bytes), dtype=np.uint8)
    for offset in SCALE_OFFSETS[name]:
        scales = random.normal(size=(count, 1)) * 10.0 ** random.integers(-6, 2, (count, 1))
        blocks[:, offset : offset + 2] = scales.astype("<f2").view(np.uint8)
    values = dequantize(blocks, quant_type).astype(np.float32).ravel()
    data = c_array("uint8_t", map(str, blocks.ravel()))
    expected = c_array("float", (np.format_float_scientific(x, trim="-") + "f" for x in values))
    return f"{{TARE_TYPE_{name}, {VALUES},\n{data},\n{expected}}},\n"


def main() -> None:
    random = np.random.default_rng(1)
    header = "/* Written by scripts/make_quant_fixtures.py. */\n"
    OUTPUT.write_text(header + "".join(fixture(name, random) for name in SCALE_OFFSETS))


if __name__ == "__main__":
    main()
