#!/usr/bin/env python3
"""Write the tiny random Bark of tests/models/bark/fixtures, and what transformers makes of it.

Needs torch, transformers, safetensors and numpy. The tests need only its output:

  tiny/             a folder laid out like suno/bark-small, with the published lengths of prompts
                    and windows, but with small vocabularies and widths
  full/             config.json and the safetensors header of a model as large as suno/bark
  *.npz             the voice of tiny/ in other types and orders, and the start of it
  long.json         another generation_config.json, under which a text lasts over 1,024 frames
  narrow.json       another, with short prompts and windows
  CASE.safetensors  greedy tokens, some logits and the waveform, with the text in the metadata
"""

from __future__ import annotations

import argparse
import json
import re
import shutil
import string
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from safetensors.torch import save_file

Voice = dict[str, NDArray[Any]]
Tensors = dict[str, torch.Tensor]

CHARACTERS = string.ascii_letters + string.digits
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *".,!?'[]。你好", *CHARACTERS]
WORDS += [f"##{character}" for character in CHARACTERS]
SEMANTIC, CODES, BOOKS = 100, 32, 8
TEXT_OFFSET = SEMANTIC + 4
TEXT_END = TEXT_OFFSET + len(WORDS)
COARSE_END = SEMANTIC + 2 * CODES
VOICE = "v2/tiny_speaker"
# The least gap between the two best logits of any greedy choice, so that rounding decides none.
MARGIN = 2e-5
# Of a causal stage, the logits of every so many steps are kept.
STRIDE = 29

SAMPLING = {"do_sample": True, "temperature": 0.7, "top_k": 50, "top_p": 1.0}
GENERATION: dict[str, Any] = {
    "model_type": "bark",
    "sample_rate": 24000,
    "codebook_size": CODES,
    "semantic_config": {
        **SAMPLING,
        "eos_token_id": SEMANTIC,
        "semantic_vocab_size": SEMANTIC,
        "text_encoding_offset": TEXT_OFFSET,
        "text_pad_token": TEXT_END,
        "semantic_infer_token": TEXT_END + 2,
        "max_input_semantic_length": 256,
        "max_new_tokens": 768,
    },
    "coarse_acoustics_config": {
        **SAMPLING,
        "coarse_semantic_pad_token": COARSE_END,
        "coarse_infer_token": COARSE_END + 2,
        "max_coarse_input_length": 256,
        "max_coarse_history": 630,
    },
    "fine_acoustics_config": {
        "temperature": 0.5,
        "max_fine_history_length": 512,
        "max_fine_input_length": 1024,
    },
}
# The model ends a text after so many tokens, unless a longer prompt has passed that position.
SPOKEN_TOKENS = 40
LONG = {"semantic_config": {"max_input_semantic_length": 300, "max_new_tokens": 724}}
NARROW = {
    "semantic_config": {"max_input_semantic_length": 24, "max_new_tokens": 12},
    "coarse_acoustics_config": {
        "max_coarse_input_length": 16,
        "max_coarse_history": 30,
        "sliding_window_len": 14,
    },
    "fine_acoustics_config": {"max_fine_input_length": 32, "max_fine_history_length": 16},
}


def stage(inputs: int, outputs: int) -> dict[str, Any]:
    sizes = {"num_layers": 2, "num_heads": 2, "hidden_size": 32, "block_size": 1024}
    return {**sizes, "bias": False, "input_vocab_size": inputs, "output_vocab_size": outputs}


def randomise(module: torch.nn.Module, seed: int) -> None:
    """Large enough for every weight to matter, and exact in F16."""
    torch.manual_seed(seed)
    for name, weight in module.named_parameters():
        if "layernorm" in name:
            weight.normal_(name.endswith("weight"), 0.2)
        else:
            weight.normal_(0, 0.4 if "embeds" in name or "head" in name else 0.2)
        weight.copy_(weight.half())


def make_model() -> Any:
    torch.manual_seed(0)
    config = transformers.BarkConfig(
        semantic_config=stage(TEXT_END + 4, TEXT_OFFSET),
        coarse_acoustics_config=stage(COARSE_END + 4, COARSE_END + 4),
        fine_acoustics_config=stage(CODES + 2, CODES + 2),
        codec_config={
            "model_type": "encodec",
            "hidden_size": 8,
            "num_filters": 4,
            "upsampling_ratios": [2, 2],
            "codebook_size": CODES,
            "target_bandwidths": [240.0],
        },
    )
    model = transformers.BarkModel(config).eval()
    stages = [model.semantic, model.coarse_acoustics, model.fine_acoustics]
    for seed, module in enumerate(stages):
        randomise(module, seed)
    # The three tables of positions overlap, which makes the file a third smaller.
    positions = torch.randn(1024 + 2, 32).mul(0.4).half().float()
    for first, module in enumerate(stages):
        module.position_embeds_layer.weight.data = positions[first : first + 1024]
    positions[256 + SPOKEN_TOKENS, 0] = 256
    model.semantic.lm_head.weight[SEMANTIC] = torch.eye(32)[0] * 1.5
    for layer in model.codec_model.quantizer.layers:
        layer.codebook.embed.normal_()
    return model


def save_weights(model: Any, path: Path) -> None:
    """As torch.save(model.state_dict()), less the encoder, with small masks and with F16 stages."""
    halves: dict[int, torch.Tensor] = {}
    state = {}
    for name, tensor in model.state_dict().items():
        if tensor.dtype == torch.bool:
            state[name] = tensor[..., :4, :4].clone()
        elif not name.startswith("codec_model."):
            storage = tensor.untyped_storage()
            whole = halves.setdefault(storage.data_ptr(), torch.empty(0).set_(storage).half())
            state[name] = whole.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
        elif ".decoder." in name or name.endswith(".embed"):
            # The published files are from before weight norm was a parametrization.
            old = name.replace("parametrizations.weight.original0", "weight_g")
            state[old.replace("parametrizations.weight.original1", "weight_v")] = tensor
    torch.save(state, path)


def published_config(layers: int, width: int) -> Any:
    """suno/bark-small has 12 layers of width 768, and suno/bark 24 of 1,024."""
    sizes = {"num_layers": layers, "num_heads": width // 64, "hidden_size": width}
    return transformers.BarkConfig(
        semantic_config=stage(129600, 10048) | sizes,
        coarse_acoustics_config=stage(12096, 12096) | sizes,
        fine_acoustics_config=stage(1056, 1056) | sizes,
        codec_config={"model_type": "encodec"},
    )


def write_full_header(folder: Path) -> None:
    config = published_config(24, 1024)
    config.save_pretrained(folder)
    with torch.device("meta"):
        model = transformers.BarkModel(config)
    header, end = {}, 0
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point() and not re.search(r"encoder|lm_heads|cluster|_avg", name):
            start, end = end, end + 4 * tensor.numel()
            header[name] = {"dtype": "F32", "shape": tensor.shape, "data_offsets": [start, end]}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    (folder / "model.header").write_bytes(len(text).to_bytes(8, "little") + text)


def make_voice(fixtures: Path) -> Voice:
    """With the types and orders of the published voices, and longer than any stage looks back."""
    random = np.random.default_rng(0)
    fine = random.integers(CODES, size=(BOOKS, 530), dtype=np.int32)
    voice: Voice = {
        "semantic_prompt": random.integers(SEMANTIC, size=353, dtype=np.int64),
        "coarse_prompt": np.asfortranarray(random.integers(CODES, size=(2, 530), dtype=np.int64)),
        "fine_prompt": fine,
    }
    paths = {key: f"speaker_embeddings/{VOICE}_{key}.npy" for key in voice}
    for key, path in paths.items():
        (fixtures / "tiny" / path).parent.mkdir(parents=True, exist_ok=True)
        np.save(fixtures / "tiny" / path, voice[key])
    index = {"repo_or_path": "suno/bark-small", VOICE: paths}
    (fixtures / "tiny/speaker_embeddings_path.json").write_text(json.dumps(index) + "\n")
    other: dict[str, Any] = {
        "semantic_prompt": voice["semantic_prompt"].astype(">u2"),
        "coarse_prompt": np.ascontiguousarray(voice["coarse_prompt"], np.int16),
        "fine_prompt": np.asfortranarray(fine, np.uint8),
    }
    np.savez(fixtures / "other-types.npz", **other)
    return voice


@contextmanager
def recording(module: torch.nn.Module) -> Iterator[list[torch.Tensor]]:
    outputs: list[torch.Tensor] = []
    hook = module.register_forward_hook(lambda _, __, output: outputs.append(output[0]))
    yield outputs
    hook.remove()


def margin(logits: torch.Tensor) -> float:
    best = logits.topk(2).values
    return float((best[..., 0] - best[..., 1]).min())


def speak(model: Any, inputs: Any, **options: Any) -> Tensors | None:
    """What passes through BarkModel.generate; None if rounding could decide a token."""
    with (
        recording(model.semantic.lm_head) as semantic_calls,
        recording(model.coarse_acoustics.lm_head) as coarse_calls,
        recording(model.fine_acoustics.layernorm_final) as fine_calls,
        mock.patch.object(
            model.coarse_acoustics, "generate", wraps=model.coarse_acoustics.generate
        ) as coarse_stage,
        mock.patch.object(model, "codec_decode", wraps=model.codec_decode) as codec_stage,
    ):
        samples = model.generate(**inputs, do_sample=False, fine_temperature=1.0, **options)
    semantic = torch.stack([rows[-1, : SEMANTIC + 1] for rows in semantic_calls])
    coarse = torch.stack([rows[-1, SEMANTIC:] for rows in coarse_calls])
    heads = model.fine_acoustics.lm_heads[1:]
    fine = torch.stack([heads[i % len(heads)](x)[:, :CODES] for i, x in enumerate(fine_calls)])
    choices = [semantic, coarse[0::2, :CODES], coarse[1::2, CODES:], fine]
    if min(margin(logits) for logits in choices) < MARGIN:
        return None
    tokens, codes = coarse_stage.call_args.args[0][0], codec_stage.call_args.args[0][0].T
    voice = inputs.get("history_prompt")
    lengths = model.generation_config.fine_acoustics_config
    history = min(voice["fine_prompt"].shape[1], lengths["max_fine_history_length"]) if voice else 0
    return {
        "semantic_tokens": tokens[tokens < SEMANTIC].to(torch.uint8),
        "semantic_logits": semantic[::STRIDE],
        "coarse_logits": coarse[::STRIDE],
        # Of each pass, the last frame of its window that is not padding.
        "fine_logits": fine[:, min(history + len(codes), fine.shape[1]) - 1],
        "codes": codes.to(torch.uint8),
        "samples": samples[0],
    }


def write_case(path: Path, model: Any, processor: Any, voice: Voice | None, **options: Any) -> None:
    prompt_tokens = model.generation_config.semantic_config["max_input_semantic_length"]
    for number in range(10):
        text = f"Say {number}, 你好!"
        inputs = processor(text, voice_preset=voice, max_length=prompt_tokens)
        if tensors := speak(model, inputs, **options):
            dense = {name: tensor.contiguous() for name, tensor in tensors.items()}
            save_file(dense, path.with_suffix(".safetensors"), {"text": text})
            print(f"{path.name}: {text!r} lasts {len(tensors['codes'])} frames", flush=True)
            return
    raise SystemExit(f"every text of {path.name} has a close choice")


def set_generation(model: Any, path: Path, changes: dict[str, dict[str, int]]) -> None:
    settings = GENERATION | {key: GENERATION[key] | change for key, change in changes.items()}
    path.write_text(json.dumps(settings, indent=2) + "\n")
    model.generation_config = transformers.GenerationConfig(**settings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).resolve().parent.parent / "tests/models/bark/fixtures"
    parser.add_argument("folder", nargs="?", type=Path, default=default)
    fixtures = parser.parse_args().folder
    transformers.logging.set_verbosity_error()
    torch.set_grad_enabled(False)
    folder = fixtures / "tiny"
    shutil.rmtree(folder, ignore_errors=True)

    write_full_header(fixtures / "full")
    model = make_model()
    model.config.save_pretrained(folder)
    save_weights(model, folder / "pytorch_model.bin")
    vocabulary = {word: index for index, word in enumerate(WORDS)}
    tokenizer = transformers.BertTokenizer(vocabulary, do_lower_case=False)
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    voice = make_voice(fixtures)
    brief: dict[str, Any] = {
        key: array[..., : 31 if array.ndim == 1 else 46].astype(np.int32)
        for key, array in voice.items()
    }
    np.savez(fixtures / "brief.npz", **brief)
    np.savez_compressed(fixtures / "compressed.npz", **brief)

    processor = transformers.BarkProcessor(tokenizer)
    set_generation(model, folder / "generation_config.json", {})
    write_case(fixtures / "plain", model, processor, None)
    write_case(fixtures / "likely-end", model, processor, None, min_eos_p=0.001)
    write_case(fixtures / "voiced", model, processor, voice)
    write_case(fixtures / "brief", model, processor, brief)
    set_generation(model, fixtures / "narrow.json", NARROW)
    write_case(fixtures / "narrow", model, processor, voice)
    set_generation(model, fixtures / "long.json", LONG)
    write_case(fixtures / "plain-long", model, processor, None)
    write_case(fixtures / "voiced-long", model, processor, voice)


if __name__ == "__main__":
    main()
