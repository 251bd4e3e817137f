#!/usr/bin/env python3
"""Write the random EnCodec decoders of tests/models/codec/fixtures, and transformers' waveforms.

Needs torch, transformers and safetensors. Each folder is the codec's part of a Bark folder. Beside
the weights it holds `codes`, and `samples.N` for an utterance of their first N frames.

With --published FOLDER it writes one decoder of the published 24 kHz shape there instead, for
tare-bench-codec, and times transformers on it.
"""

from __future__ import annotations

import argparse
import json
import time
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file

BOOKS = 8
TINY: dict[str, Any] = {"hidden_size": 6, "num_filters": 2, "codebook_size": 16}
VARIED: dict[str, Any] = {
    "upsampling_ratios": [1, 3],
    "num_residual_layers": 3,
    "num_lstm_layers": 1,
    "kernel_size": 4,
    "last_kernel_size": 5,
    "use_conv_shortcut": False,
    "compress": 1,
}
# Each has its settings, and how it stores weight norm.
CASES: dict[str, tuple[dict[str, Any], str]] = {
    "usual": ({**TINY, "upsampling_ratios": [5, 4, 2]}, "old"),
    "dilated": ({**TINY, **VARIED}, "new"),
    "zero-padded": ({**TINY, "upsampling_ratios": [3], "pad_mode": "constant"}, "multiplied"),
}


def make_model(settings: dict[str, Any]) -> Any:
    """Every weight matters, and is exact in F16."""
    torch.manual_seed(0)
    bandwidths = {"target_bandwidths": [384.0]} if settings else {}
    config = transformers.EncodecConfig(**settings, **bandwidths)
    model = transformers.EncodecModel(config).eval()
    for name, weight in model.decoder.named_parameters():
        if name.endswith("original0"):
            weight.uniform_(0.6, 1.2)
        else:
            weight.normal_(0, 0.2 if weight.ndim == 1 else weight.shape[1] ** -0.5)
        weight.copy_(weight.half())
    for layer in model.quantizer.layers:
        layer.codebook.embed.copy_(torch.randn_like(layer.codebook.embed).mul(0.4).half())
    return model


def weights_of(model: Any, spelling: str) -> dict[str, torch.Tensor]:
    tensors = {
        f"quantizer.layers.{book}.codebook.embed": model.quantizer.layers[book].codebook.embed
        for book in range(BOOKS)
    }
    for name, weight in model.decoder.named_parameters(prefix="decoder"):
        module, _, part = name.partition(".parametrizations.weight.")
        if not part or spelling == "new":
            tensors[name] = weight.half() if spelling == "new" else weight
        elif spelling == "old":
            tensors[module + (".weight_g" if part == "original0" else ".weight_v")] = weight
        else:
            tensors[module + ".weight"] = model.get_submodule(module).weight
    return {f"codec_model.{name}": tensor for name, tensor in tensors.items()}


def decode(model: Any, codes: torch.Tensor) -> torch.Tensor:
    """As BarkModel.codec_decode does."""
    samples: torch.Tensor = model.decoder(model.quantizer.decode(codes[:, None].long()))
    return samples.flatten()


def write(
    folder: Path, settings: dict[str, Any], spelling: str, lengths: list[int]
) -> tuple[Any, torch.Tensor]:
    model = make_model(settings)
    codes = torch.randint(model.config.codebook_size, (BOOKS, lengths[-1]), dtype=torch.int32)
    tensors = weights_of(model, spelling) | {"codes": codes}
    tensors |= {f"samples.{count}": decode(model, codes[:, :count]) for count in lengths}
    folder.mkdir(parents=True, exist_ok=True)
    save_file(tensors, folder / "model.safetensors")
    config = {"model_type": "bark", "codec_config": settings}
    (folder / "config.json").write_text(json.dumps(config) + "\n")
    return model, codes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--published", type=Path, metavar="FOLDER")
    published = parser.parse_args().published
    torch.set_grad_enabled(False)
    if not published:
        fixtures = Path(__file__).resolve().parent.parent / "tests/models/codec/fixtures"
        for name, (settings, spelling) in CASES.items():
            write(fixtures / name, settings, spelling, [1, 2, 3, 6, 7, 45])
        return
    model, codes = write(published, {}, "old", [75, 750])
    for count in 75, 750:
        seconds = []
        for _ in range(5):
            start = time.perf_counter()
            decode(model, codes[:, :count])
            seconds.append(time.perf_counter() - start)
        print(f"{count} frames on {torch.get_num_threads()} threads: {min(seconds) * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
