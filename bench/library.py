"""The few calls of libtare-models that the benchmarks need."""

import ctypes
import sys
from collections.abc import Iterator
from ctypes import POINTER, byref, c_char_p, c_float, c_int32, c_int64, c_uint32, c_uint64, c_void_p
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
ERROR_BYTES = 4096  # more than a tare_error, whose message follows a 32-bit status


class Tensor(ctypes.Structure):
    """tare_tensor_info."""

    _fields_ = (
        ("struct_size", c_uint32),
        ("type", c_uint32),
        ("name", c_char_p),
        ("type_name", c_char_p),
        ("rank", c_uint32),
        ("shape", c_int64 * 4),
        ("value_count", c_uint64),
        ("source", c_void_p),
        ("offset", c_uint64),
        ("bytes", c_uint64),
    )


class Library:
    def __init__(self, build: Path) -> None:
        self.calls = ctypes.CDLL(str(build / "lib/libtare-models.so"))
        self.calls.tare_checkpoint_tensor.restype = POINTER(Tensor)
        self.calls.tare_sequence_logits.restype = POINTER(c_float)

    def check(self, function: str, *arguments: object) -> None:
        error = ctypes.create_string_buffer(ERROR_BYTES)
        if self.calls[function](*arguments, error):
            sys.exit(ctypes.string_at(byref(error, 4)).decode(errors="replace"))

    def tensors(self, path: Path) -> Iterator[Tensor]:
        """Each lasts until the iteration ends."""
        checkpoint, index = c_void_p(), 0
        self.check("tare_checkpoint_open", None, bytes(path), byref(checkpoint))
        while tensor := self.calls.tare_checkpoint_tensor(checkpoint, index):
            yield tensor.contents
            index += 1
        self.calls.tare_checkpoint_release(checkpoint)

    def logits(self, path: Path, texts: list[list[int]], count: int) -> Iterator[bytes]:
        """The first `count` logits after each token of each text, as floats."""
        length = len(texts[0])
        # The start of tare_model_options: its size, the context, the batch, the rows of logits.
        options = (c_uint32 * 4)(16, length, length, length)
        model, sequence = c_void_p(), c_void_p()
        self.check("tare_model_open", None, bytes(path), options, byref(model))
        self.check("tare_sequence_open", model, byref(sequence))
        for text in texts:
            tokens = (c_int32 * length)(*text)
            self.check("tare_sequence_rewind", sequence, 0)
            self.check("tare_sequence_evaluate", sequence, tokens, c_uint64(length), length)
            rows = (self.calls.tare_sequence_logits(sequence, row) for row in range(length))
            yield b"".join(ctypes.string_at(row, 4 * count) for row in rows)
        self.calls.tare_sequence_release(sequence)
        self.calls.tare_model_release(model)
