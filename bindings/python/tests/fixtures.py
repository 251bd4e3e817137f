"""The C tests' tiny models, and what transformers computes for them."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np

ROOT = Path(__file__).parents[3]
LLAMA = ROOT / "tests/models/fixtures/llama"
BERT = ROOT / "tests/models/embed/fixtures/bert"
BARK = ROOT / "tests/models/bark/fixtures/tiny"


def expected():
    words = np.fromfile(LLAMA.parent / "expected/llama.bin", np.int32)
    count, rows, _ = words[:3]
    tokens, scores, positions, logits = np.split(words[3:], np.cumsum([count, count - 1, rows]))
    return SimpleNamespace(
        tokens=tokens,
        scores=scores.view(np.float32),
        logits=dict(zip(positions, logits.view(np.float32).reshape(rows, -1))),
    )
