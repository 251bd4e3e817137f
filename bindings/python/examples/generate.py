"""Continues a text. The argument is a GGUF file or a Hugging Face folder."""

import sys

import tare

model = tare.Model(sys.argv[1])
print(model.generate("Once upon a time", max_tokens=40))

sequence = tare.Sequence(model)
sequence.set_sampling(temperature=0.8, top_p=0.95, seed=7)
for piece in sequence.prompt("Once upon a time", max_tokens=40, stop_strings=["."]):
    print(piece.text, end="", flush=True)
