"""Plans, and loading and running them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from ._calls import Handle, Turn, Worker, listed
from ._convert import Progress, array, load_options
from ._declared import Ledger, LoadOptions, PlanInfo, Resident, Type
from ._native import lib
from .runtime import Runtime

if TYPE_CHECKING:
    from .graph import Tensor

DTYPES: dict[int, type[np.generic]] = {
    Type.F32: np.float32,
    Type.F16: np.float16,
    Type.I32: np.int32,
}


class Plan(Handle):
    """Every byte that a graph or a model will take, and which device runs each node."""

    _kind = "plan"
    runtime: Runtime

    @classmethod
    def _of(cls, handle: Any, runtime: Runtime, kept: object = None) -> Plan:
        plan = cls._shared(handle, kept)
        plan.runtime = runtime
        return plan

    @property
    def info(self) -> PlanInfo:
        return PlanInfo.read(lib.tare_plan_describe(self._handle))

    @property
    def ledgers(self) -> dict[str, Ledger]:
        found = map(Ledger.read, listed(lib.tare_plan_ledger, self._handle))
        return {ledger.pool: ledger for ledger in found}

    @property
    def nodes(self) -> dict[str, int]:
        """How many each device runs."""
        devices = enumerate(self.runtime.devices)
        return {device.name: lib.tare_plan_node_count(self._handle, i) for i, device in devices}

    @property
    def residents(self) -> list[Resident]:
        return [Resident.read(each) for each in listed(lib.tare_plan_resident, self._handle)]

    def load(self, progress: Progress | None = None, **options: Unpack[LoadOptions]) -> Program:
        return Program(self, progress, **options)


class Program(Handle):
    """A plan with its weights. `plan` is as it was settled."""

    _kind = "program"

    def __init__(
        self, plan: Plan, progress: Progress | None = None, **options: Unpack[LoadOptions]
    ) -> None:
        given = load_options(progress, options)
        self._open(lib.tare_program_load, plan._handle, given.c, kept=plan)
        self.plan = Plan._of(lib.tare_program_plan(self._handle), plan.runtime, plan._kept)

    def open(self) -> Session:
        return Session(self)


class Session(Worker):
    """State and working memory. `session[tensor]` is an input or an output, in place."""

    _kind = "session"

    def __init__(self, program: Program) -> None:
        self._turn = Turn()
        self._graph = program.plan._kept
        self._open(lib.tare_session_open, program._handle, kept=program)

    def __getitem__(self, tensor: Tensor) -> NDArray[Any]:
        """Its symbolic sizes are at their largest."""
        view = lib.tare_session_view(self._handle, tensor.number)
        if not view or tensor.graph is not self._graph:
            raise KeyError("the tensor is no input or output of this session's graph")
        shape, strides = list(view.shape)[: view.rank], list(view.strides)[: view.rank]
        flat = array(view.data, shape[0] * strides[0], DTYPES[view.type], self._handle)
        return np.ndarray(shape, flat.dtype, flat, strides=strides)

    def run(self, *sizes: int, stage: int = 0) -> None:
        """`sizes` has a value for each symbol, in the order they were declared."""
        with self._turn():
            self._compute(lib.tare_session_run, self._handle, stage, sizes, len(sizes))
