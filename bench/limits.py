"""How fast the hardware could run a model at best."""

from dataclasses import dataclass
from pathlib import Path

from library import Library


@dataclass(frozen=True)
class Limits:
    """In a second, as tare-bench-limits measures them."""

    read_bytes: float
    f32_operations: float
    int8_operations: float

    def __str__(self) -> str:
        return (
            f"{self.read_bytes / 1e9:.1f} GB/s read, {self.f32_operations / 1e9:.0f} GFLOP/s in "
            f"F32, {self.int8_operations / 1e9:.0f} GOP/s in int8"
        )


@dataclass
class Demand:
    """The least that a GGUF model takes of a machine."""

    limits: Limits
    weight_bytes: int = 0  # that one token reads
    layer_seconds: float = 0  # of one token's products
    head_seconds: float = 0
    pair_seconds: float = 0  # of one token's attention to one other, in all layers

    def prefill_rate(self, tokens: int, depth: int) -> float:
        attention = self.pair_seconds * (depth + tokens / 2)
        return tokens / (tokens * (self.layer_seconds + attention) + self.head_seconds)

    def decode_rate(self, tokens: int, depth: int, cache_bytes_each: float) -> float:
        cache_bytes = cache_bytes_each * (depth + tokens / 2)
        return self.limits.read_bytes / (self.weight_bytes + cache_bytes)


def demand_of(library: Library, model: Path, limits: Limits) -> Demand:
    demand, heads = Demand(limits), {}
    for tensor in library.tensors(model):
        name = tensor.name.decode()
        is_float = tensor.type_name in (b"F32", b"F16", b"BF16")
        peak = limits.f32_operations if is_float else limits.int8_operations
        seconds = 2 * tensor.value_count / peak
        if name in ("output.weight", "token_embd.weight"):
            heads[name] = tensor.bytes, seconds
        elif name.startswith("blk."):
            demand.weight_bytes += tensor.bytes
            demand.layer_seconds += seconds if tensor.rank == 2 else 0
        if name.endswith("attn_output.weight"):
            demand.pair_seconds += 4 * tensor.shape[1] / limits.f32_operations
    head_bytes, demand.head_seconds = heads.get("output.weight") or heads["token_embd.weight"]
    demand.weight_bytes += head_bytes
    return demand
