"""Building graphs. tare.h gives the shapes of each operator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from ._calls import Handle, Turn, call, member, result
from ._convert import Options, string
from ._declared import AttentionOptions, ConvolutionOptions, Op, Pairing, PlanOptions, Type
from ._native import ffi, lib
from .files import Checkpoint
from .plan import DTYPES, Plan
from .runtime import Runtime


class Graph(Handle):
    """A call that does not fit its operands raises, and so does every later one."""

    _kind = "graph"

    def __init__(self, runtime: Runtime | None = None) -> None:
        self.runtime = runtime or Runtime()
        self._turn = Turn()
        self._arrays: list[NDArray[Any]] = []
        self._open(lib.tare_graph_create, self.runtime._handle, kept=self._arrays)

    def _build(self, function: Any, *arguments: Any) -> int:
        """A tensor that is None is absent."""
        self._check(arguments)
        with self._turn():
            made: int = function(self._handle, *(0 if x is None else x for x in arguments))
            call(lib.tare_graph_status, self._handle)
        return made

    def _check(self, arguments: Any) -> None:
        if any(isinstance(x, Tensor) and x.graph is not self for x in arguments):
            raise ValueError("a tensor belongs to another graph")

    def _node(self, function: Any, *arguments: Any) -> Tensor:
        return Tensor(self, self._build(function, *arguments))

    def _declare(
        self, function: Any, name: str, type: int | str, shape: Sequence[int], *more: Any
    ) -> Tensor:
        return self._node(
            function, string(name), member(Type, type), len(shape), list(shape), *more
        )

    def symbol(self, name: str, min: int, max: int) -> int:
        """A size that each run chooses, to use in shapes."""
        return self._build(lib.tare_graph_symbol, string(name), min, max)

    def stage(self) -> int:
        """Ends the current stage, and returns the next one's number."""
        return self._build(lib.tare_graph_stage)

    def input(self, name: str, shape: Sequence[int], type: Type | str = Type.F32) -> Tensor:
        return self._declare(lib.tare_graph_input, name, type, shape)

    def state(self, name: str, shape: Sequence[int], type: Type | str = Type.F32) -> Tensor:
        return self._declare(lib.tare_graph_state, name, type, shape)

    def weight(self, name: str, data: NDArray[Any] | Checkpoint) -> Tensor:
        """A checkpoint's tensor, or an array. A dense array is used in place: leave it unchanged."""
        if isinstance(data, Checkpoint):
            with self._turn():
                arguments = data._handle, string(name), self._handle
                return Tensor(self, result("tare_tensor", lib.tare_checkpoint_weight, *arguments))
        types = [type for type, dtype in DTYPES.items() if data.dtype == dtype]
        if not types:
            raise TypeError(f"a weight must be float32, float16 or int32, not {data.dtype}")
        data = np.ascontiguousarray(data)
        self._arrays.append(data)
        arguments = self.runtime._handle, ffi.from_buffer(data), data.nbytes
        source = result("tare_source *", lib.tare_source_wrap, *arguments)
        source = ffi.gc(source, lib.tare_source_release)
        return self._declare(lib.tare_graph_weight, name, types[0], data.shape, source, 0)

    def output(self, name: str, x: Tensor) -> Tensor:
        return self._node(lib.tare_graph_output, string(name), x)

    def plan(self, **options: Unpack[PlanOptions]) -> Plan:
        """Freezes the graph."""
        given = Options("tare_plan_options", options)
        plan = Plan.__new__(Plan)
        with self._turn():
            plan._open(lib.tare_plan_create, self._handle, given.c, kept=self)
        plan.runtime = self.runtime
        return plan


@dataclass(frozen=True, eq=False)
class Tensor:
    graph: Graph
    number: int

    def __index__(self) -> int:
        return self.number

    __int__ = __index__

    def _node(self, function: Any, *arguments: Any) -> Tensor:
        return self.graph._node(function, self, *arguments)

    def _with_options(self, function: Any, c_type: str, options: Any, *inputs: Tensor) -> Tensor:
        self.graph._check(options.values())
        given = Options(c_type, options)
        return self._node(function, *inputs, given.c)

    @property
    def shape(self) -> tuple[int, ...]:
        """A symbolic size is the symbol itself."""
        handle = self.graph._handle
        with self.graph._turn():
            rank = lib.tare_graph_rank(handle, self.number)
            return tuple(lib.tare_graph_dim(handle, self.number, axis) for axis in range(rank))

    @property
    def type(self) -> Type:
        return Type(self.graph._build(lib.tare_graph_type, self))

    def reshape(self, *shape: int) -> Tensor:
        return self._node(lib.tare_graph_reshape, len(shape), shape)

    def permute(self, *axes: int) -> Tensor:
        if len(axes) != len(self.shape):
            raise ValueError(f"a tensor of {len(self.shape)} axes cannot be permuted by {axes}")
        return self._node(lib.tare_graph_permute, axes)

    def slice(self, axis: int, first: int, count: int) -> Tensor:
        return self._node(lib.tare_graph_slice, axis, first, count)

    def cast(self, type: Type | str) -> Tensor:
        return self._node(lib.tare_graph_cast, member(Type, type))

    def concat(self, other: Tensor, axis: int) -> Tensor:
        return self._node(lib.tare_graph_concat, other, axis)

    def gather(self, rows: Tensor) -> Tensor:
        return self._node(lib.tare_graph_gather, rows)

    def write(self, rows: Tensor, values: Tensor) -> Tensor:
        return self._node(lib.tare_graph_write, rows, values)

    def matmul(self, weight: Tensor) -> Tensor:
        """This times the transpose of `weight`, as in a linear layer."""
        return self._node(lib.tare_graph_matmul, weight)

    def attention(
        self, keys: Tensor, values: Tensor, **options: Unpack[AttentionOptions]
    ) -> Tensor:
        return self._with_options(
            lib.tare_graph_attention, "tare_attention_options", options, keys, values
        )

    def rotary_table(self, frequencies: Tensor, magnitude: float = 1) -> Tensor:
        return self._node(lib.tare_graph_rotary_table, frequencies, magnitude)

    def rotate(self, table: Tensor, pairing: Pairing | str) -> Tensor:
        return self._node(lib.tare_graph_rotate, table, member(Pairing, pairing))

    def convolve(
        self, weight: Tensor, *, transposed: bool = False, **options: Unpack[ConvolutionOptions]
    ) -> Tensor:
        function = lib.tare_graph_convolve_transposed if transposed else lib.tare_graph_convolve
        return self._with_options(function, "tare_convolution_options", options, weight)

    def pick_steps(self, steps: Tensor, past: Tensor | None = None) -> Tensor:
        return self._node(lib.tare_graph_pick_steps, past, steps)

    def lstm(self, weight: Tensor, initial: Tensor | None = None) -> Tensor:
        return self._node(lib.tare_graph_lstm, weight, initial)

    def norm(
        self,
        op: Op | str,
        gain: Tensor | None = None,
        bias: Tensor | None = None,
        epsilon: float = 1e-5,
    ) -> Tensor:
        """`op` is "layer_norm" or "rms_norm"."""
        return self.graph._node(lib.tare_graph_norm, member(Op, op), self, gain, bias, epsilon)

    def apply(self, op: Op | str) -> Tensor:
        """A unary operator, such as "gelu", "softmax" or "sum"."""
        return self.graph._node(lib.tare_graph_unary, member(Op, op), self)

    def custom(self, name: str, *others: Tensor, parameters: bytes = b"") -> Tensor:
        """An operator that a plugin supplies."""
        custom = lib.tare_runtime_custom(self.graph.runtime._handle, string(name))
        self.graph._check(others)
        inputs = [x.number for x in (self, *others)]
        return self.graph._node(
            lib.tare_graph_custom, custom, inputs, len(inputs), parameters, len(parameters)
        )

    def _binary(self, op: Op, other: Tensor | float) -> Tensor:
        if not isinstance(other, Tensor):
            other = self.graph.weight("number", np.array([other], np.float32))
        return self.graph._node(lib.tare_graph_binary, op, self, other)

    def __add__(self, other: Tensor | float) -> Tensor:
        return self._binary(Op.ADD, other)

    def __sub__(self, other: Tensor | float) -> Tensor:
        return self._binary(Op.SUBTRACT, other)

    def __mul__(self, other: Tensor | float) -> Tensor:
        return self._binary(Op.MULTIPLY, other)

    def __truediv__(self, other: Tensor | float) -> Tensor:
        return self._binary(Op.DIVIDE, other)

    __radd__ = __add__
    __rmul__ = __mul__
