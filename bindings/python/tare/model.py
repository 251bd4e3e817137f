"""Models of every kind."""

from typing import Any, Unpack

from ._calls import Error, Handle, call, result
from ._convert import Options, Path, Progress, load_options, string
from ._declared import LoadOptions, ModelInfo, ModelOptions, ReplyOptions, SamplingOptions, Status
from ._native import ffi, lib
from .files import Tokenizer, read_value
from .plan import Plan
from .runtime import Runtime
from .sequence import Sequence

CONTEXT_MAX: int = lib.TARE_CONTEXT_MAX
"""As `context_tokens`: the longest that fits."""


class GenerateOptions(ReplyOptions, SamplingOptions, total=False):
    pass


class Model(Handle):
    """A GGUF file or a Hugging Face folder. Opening plans; the weights load when they are needed."""

    _kind = "model"

    def __init__(
        self, path: Path, runtime: Runtime | None = None, **options: Unpack[ModelOptions]
    ) -> None:
        self.runtime = runtime or Runtime()
        given = Options("tare_model_options", options)
        self._open(lib.tare_model_open, self.runtime._handle, string(path, is_path=True), given.c)
        self.info = ModelInfo.read(lib.tare_model_describe(self._handle))

    @property
    def plan(self) -> Plan:
        return Plan._of(lib.tare_model_plan(self._handle), self.runtime)

    @property
    def tokenizer(self) -> Tokenizer:
        handle = lib.tare_model_tokenizer(self._handle)
        if not handle:
            raise Error(Status.ERROR_UNSUPPORTED, "the model's files have no tokenizer")
        return Tokenizer._shared(handle, None)

    def metadata(self, key: str = "") -> Any:
        """As `Checkpoint.metadata`."""
        return read_value(lib.tare_model_metadata(self._handle, string(key) if key else ffi.NULL))

    def max_context(self) -> int:
        """The longest that fits the budgets."""
        return int(result("uint32_t", lib.tare_model_max_context, self._handle))

    def min_budget(self, pool: str = "host") -> int:
        index = [each.name for each in self.runtime.pools].index(pool)
        return int(result("uint64_t", lib.tare_model_min_budget, self._handle, index))

    def load(self, progress: Progress | None = None, **options: Unpack[LoadOptions]) -> None:
        given = load_options(progress, options)
        call(lib.tare_model_load, self._handle, given.c)

    def generate(self, prompt: str, **options: Unpack[GenerateOptions]) -> str:
        """The text that follows `prompt`, from a sequence of its own. It is greedy by default."""
        rest: dict[str, Any] = dict(options)
        sampling: Any = {
            key: rest.pop(key) for key in options.keys() & SamplingOptions.__optional_keys__
        }
        sequence = Sequence(self)
        try:
            sequence.set_sampling(**sampling)
            return "".join(piece.text for piece in sequence.prompt(prompt, **rest))
        finally:
            # A traceback would keep them, and with them what may be the model's only session.
            sequence._close()
            sequence.context._close()
