#!/usr/bin/env python3
"""Write the tiny random models of tests/models/fixtures, and what transformers makes of them.

Needs torch, transformers, tokenizers, safetensors, gguf and numpy. The tests need only its output:

  NAME/               a Hugging Face folder
  NAME.gguf           a GGUF file, with the same weights as the folder of that name, if there is one
  forms/              one model's weights in the other forms that files come in
  configs/NAME.json   another config.json for the folder that NAME begins with
  expected/NAME.bin   little-endian: u32 counts of tokens, rows and logits in a row; the i32 tokens;
                      the f32 log-probability of each token after the first; the i32 position of
                      each row; the f32 logits of those rows
"""

from __future__ import annotations

import argparse
import json
import math
import shutil
import zipfile
from pathlib import Path
from typing import Any
from unittest import mock

import gguf
import numpy as np
import torch
import transformers
from gguf import GGMLQuantizationType as Quant
from numpy.typing import NDArray
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

Config = dict[str, Any]
Weights = dict[str, torch.Tensor]

TEST_TOKENS = 600
TEST_ROWS = [0, 1, 6, 7, 100, 511, 512, TEST_TOKENS - 1]

MERGE_TEXT = (
    "Ġ t,Ġ a,h e,i n,r e,o n,Ġt he,e r,Ġ s,a t,Ġ w,Ġ o,e n,Ġ c,i t,i s,a n,o r,e s,Ġ b,e d,Ġ f,"
    "in g,Ġ p,o u,Ġa n,a l,a r,Ġt o,Ġ m,Ġo f,Ġ in,Ġ d,Ġ h,Ġan d,i c,a s,l e,Ã ©,â Ģ,Ċ Ċ"
)
MERGES = MERGE_TEXT.split(",")
CONTROLS = ["<|start|>", "<|end|>", "<|endoftext|>"]
TOKENS = [
    *sorted(pre_tokenizers.ByteLevel.alphabet()),
    *(merge.replace(" ", "") for merge in MERGES),
    *CONTROLS,
]
START, END, END_OF_TEXT = (TOKENS.index(control) for control in CONTROLS)

GPT2: Config = {
    "model_type": "gpt2",
    "vocab_size": len(TOKENS),
    "n_positions": 1024,
    "n_embd": 32,
    "n_layer": 2,
    "n_head": 4,
    "bos_token_id": END_OF_TEXT,
    "eos_token_id": END_OF_TEXT,
}
LLAMA: Config = {
    "model_type": "llama",
    "vocab_size": len(TOKENS),
    "max_position_embeddings": 2048,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "rms_norm_eps": 1e-2,  # large enough to show in the logits
    "rope_theta": 500.0,
    "rope_scaling": None,
    "tie_word_embeddings": False,
    "bos_token_id": START,
    "eos_token_id": END_OF_TEXT,
}
# Every bias that LLaMA can have, and a tied head that the folder stores a second time.
BIASED: Config = LLAMA | {
    "hidden_size": 32,
    "intermediate_size": 40,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 16,
    "attention_bias": True,
    "mlp_bias": True,
    "tie_word_embeddings": True,
}
QUANTISED: Config = LLAMA | {
    "hidden_size": 256,
    "intermediate_size": 256,
    "num_hidden_layers": 1,
    "head_dim": 64,
    "num_key_value_heads": 1,
    "tie_word_embeddings": True,
}
QWEN2: Config = {
    "model_type": "qwen2",
    "vocab_size": len(TOKENS) + 20,
    "max_position_embeddings": 32768,
    "hidden_size": 56,
    "intermediate_size": 72,
    "num_hidden_layers": 3,
    "num_attention_heads": 7,
    "num_key_value_heads": 1,
    "rms_norm_eps": 1e-6,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e6},
    "sliding_window": 16,
    "use_sliding_window": False,
    "tie_word_embeddings": True,
    "eos_token_id": [END, END_OF_TEXT],
}
QWEN3: Config = QWEN2 | {
    "model_type": "qwen3",
    "hidden_size": 32,
    "intermediate_size": 40,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
}
MISTRAL: Config = {key: value for key, value in BIASED.items() if "bias" not in key} | {
    "model_type": "mistral",
    "sliding_window": 24,
}
GPTJ: Config = GPT2 | {"model_type": "gptj", "n_head": 2, "n_inner": 48, "rotary_dim": 4}
STARCODER: Config = GPT2 | {"model_type": "gpt_bigcode", "n_positions": 640, "n_inner": 48}
NEOX: Config = {
    "model_type": "gpt_neox",
    "vocab_size": len(TOKENS),
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "rotary_pct": 0.5,
    "rotary_emb_base": 500,
    "bos_token_id": END_OF_TEXT,
    "eos_token_id": END_OF_TEXT,
}
# Where GGUF's name for a family is not its model_type.
GGUF_FAMILIES = {"gpt_bigcode": "starcoder", "gpt_neox": "gptneox", "mistral": "llama"}

ORIGINAL_CONTEXT = "original_max_position_embeddings"
SCALINGS: dict[str, Config] = {
    "linear": {"factor": 8.0},
    "llama3": {
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        ORIGINAL_CONTEXT: 64,
    },
    "yarn": {"factor": 32.0, ORIGINAL_CONTEXT: 64},
}
TUNED_YARN: Config = {"beta_fast": 4.0, "beta_slow": 0.5, "truncate": False}
# Changes to the config of the folder that each name begins with.
VARIANTS: dict[str, Config] = {
    "gpt2-gelu": {"activation_function": "gelu", "layer_norm_epsilon": 0.05},
    "gpt2-relu": {"activation_function": "relu", "scale_attn_weights": False},
    "gpt2-layer-scale": {"scale_attn_by_inverse_layer_idx": True},
    "llama-gelu": {"hidden_act": "gelu_pytorch_tanh"},
    "llama-3.2": {
        "rope_theta": 500000.0,
        "max_position_embeddings": 131072,
        "rope_scaling": SCALINGS["llama3"]
        | {"rope_type": "llama3", "factor": 32.0, ORIGINAL_CONTEXT: 8192},
    },
    "mistral-no-window": {"sliding_window": None},
    "neox-sequential": {"use_parallel_residual": False},
    "neox-newer": {"rope_parameters": {"rope_theta": 2000.0, "partial_rotary_factor": 1.0}},
    "qwen3-window": {"use_sliding_window": True, "max_window_layers": 1},
    "qwen2-window": {"use_sliding_window": True, "max_window_layers": 1},
    "qwen2-layer-types": {
        "use_sliding_window": True,
        "layer_types": ["sliding_attention", "full_attention", "sliding_attention"],
    },
    "biased-yarn-tuned": {
        "rope_scaling": {"type": "yarn", "attention_factor": 0.8} | SCALINGS["yarn"] | TUNED_YARN
    },
    "biased-yarn-mscale": {
        "rope_scaling": {"type": "yarn", "mscale": 0.5, "mscale_all_dim": 1.5} | SCALINGS["yarn"]
    },
}

QUANTISED_TYPES = {
    "embed_tokens": Quant.Q6_K,
    "q_proj": Quant.Q4_K,
    "k_proj": Quant.Q5_0,
    "v_proj": Quant.Q8_0,
    "o_proj": Quant.Q4_0,
    "gate_proj": Quant.Q5_K,
    "up_proj": Quant.Q4_1,
    "down_proj": Quant.Q5_1,
}
SMALLEST_TYPES = {
    "embed_tokens": Quant.IQ4_XS,
    "q_proj": Quant.Q2_K,
    "k_proj": Quant.Q3_K,
    "v_proj": Quant.IQ4_NL,
    "o_proj": Quant.IQ4_XS,
    "gate_proj": Quant.Q2_K,
    "up_proj": Quant.Q2_K,
    "down_proj": Quant.Q3_K,
}
# The gguf package cannot encode these, so they get random blocks with these F16 scales, by offset.
BLOCK_SCALES = {
    Quant.Q2_K: {80: 4e-3, 82: 6e-3},
    Quant.Q3_K: {108: 1.5e-3},
    Quant.Q4_K: {0: 3e-4, 2: 2.25e-3},
    Quant.Q5_K: {0: 1.2e-4, 2: 1.86e-3},
    Quant.Q6_K: {208: 1e-4},
    Quant.IQ4_NL: {0: 1e-3},
    Quant.IQ4_XS: {0: 8e-5},
}


def reference(config: Config, weights: Weights | None = None) -> Any:
    """The model in transformers, in F32."""
    parsed = transformers.AutoConfig.for_model(**json.loads(json.dumps(config)))
    loader: Any = transformers.AutoModelForCausalLM
    model = loader.from_config(parsed, attn_implementation="eager", dtype=torch.float32)
    if weights:
        missing = model.load_state_dict(weights, strict=False).missing_keys
        assert set(missing) <= {"lm_head.weight"}
    return model.eval()


def random_weights(config: Config) -> Weights:
    """Large enough that every tensor shows in the logits, and exact in both F16 and BF16."""
    generator = torch.Generator().manual_seed(1)
    weights = {}
    for name, parameter in reference(config).named_parameters():
        value = torch.randn(parameter.shape, generator=generator)
        if parameter.ndim == 1:
            value = 0.25 * value + name.endswith("weight")
        elif any(table in name for table in ("wte", "wpe", "embed_", "lm_head")):
            value *= 2 / math.sqrt(parameter.shape[1])
        else:
            inputs = parameter.shape[0 if config["model_type"] == "gpt2" else 1]
            value *= 1.25 / math.sqrt(inputs)
        weights[name] = value.bfloat16().half().float()
    return weights


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2) + "\n")


def write_expected(root: Path, name: str, config: Config, weights: Weights) -> None:
    tokens = np.random.default_rng(2).integers(0, len(TOKENS), TEST_TOKENS)
    with torch.no_grad():
        logits = reference(config, weights)(torch.tensor(tokens)[None]).logits[0]
    scores = logits.double().log_softmax(-1).numpy()[np.arange(TEST_TOKENS - 1), tokens[1:]]
    parts = [
        np.array([TEST_TOKENS, len(TEST_ROWS), logits.shape[1]], "<u4"),
        tokens.astype("<i4"),
        scores.astype("<f4"),
        np.array(TEST_ROWS, "<i4"),
        logits[TEST_ROWS].numpy().astype("<f4"),
    ]
    (root / "expected").mkdir(exist_ok=True)
    (root / "expected" / f"{name}.bin").write_bytes(b"".join(part.tobytes() for part in parts))


def adds_start_token(config: Config) -> bool:
    return bool(config["model_type"] == "llama")


def write_folder(path: Path, config: Config, weights: Weights, dtype: torch.dtype) -> None:
    write_json(path / "config.json", config)
    stored = {name: value.to(dtype).clone() for name, value in weights.items()}
    if config["model_type"] == "gpt_neox":
        stored["embed_out.weight"] = stored.pop("lm_head.weight")
    save_file(stored, path / "model.safetensors", metadata={"format": "pt"})

    merges = [(left, right) for left, right in map(str.split, MERGES)]
    plain = {token: i for i, token in enumerate(TOKENS) if token not in CONTROLS}
    tokenizer = Tokenizer(models.BPE(plain, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(CONTROLS)
    if adds_start_token(config):
        tokenizer.post_processor = processors.TemplateProcessing(
            single=f"{TOKENS[START]} $A", special_tokens=[(TOKENS[START], START)]
        )
    tokenizer.save(str(path / "tokenizer.json"), pretty=False)


def to_adjacent_pairs(rows: NDArray[Any], head_width: int) -> NDArray[Any]:
    """Reorders the rows of each head so that those which rotate together are neighbours."""
    order = np.arange(len(rows)).reshape(-1, 2, head_width // 2).swapaxes(1, 2).ravel()
    return rows[order]


def to_separate_heads(rows: NDArray[Any], head_count: int) -> NDArray[Any]:
    """From each head's query, key and value side by side, to all queries, keys, then values."""
    return rows[np.arange(len(rows)).reshape(head_count, 3, -1).swapaxes(0, 1).ravel()]


def add_rotary(writer: gguf.GGUFWriter, config: Config) -> None:
    model = reference(config)
    rotary = model.config.rope_parameters
    writer.add_rope_freq_base(rotary["rope_theta"])
    if rotary["rope_type"] == "llama3":
        unscaled = reference(config | {"rope_scaling": None}).model.rotary_emb.inv_freq
        writer.add_tensor("rope_freqs.weight", (unscaled / model.model.rotary_emb.inv_freq).numpy())
    elif rotary["rope_type"] != "default":
        writer.add_rope_scaling_type(gguf.RopeScalingType(rotary["rope_type"]))
        writer.add_rope_scaling_factor(rotary["factor"])
        if ORIGINAL_CONTEXT in rotary:
            writer.add_rope_scaling_orig_ctx_len(rotary[ORIGINAL_CONTEXT])


def add_settings(writer: gguf.GGUFWriter, config: Config) -> None:
    parsed = reference(config).config
    writer.add_context_length(parsed.max_position_embeddings)
    writer.add_embedding_length(parsed.hidden_size)
    writer.add_block_count(parsed.num_hidden_layers)
    writer.add_head_count(parsed.num_attention_heads)
    if parsed.model_type in ("gpt2", "gpt_bigcode"):
        writer.add_feed_forward_length(parsed.n_inner or 4 * parsed.hidden_size)
        writer.add_layer_norm_eps(parsed.layer_norm_epsilon)
        if parsed.model_type == "gpt_bigcode":
            writer.add_head_count_kv(1)
        return
    writer.add_feed_forward_length(parsed.intermediate_size)
    if parsed.model_type == "gpt_neox":
        head_width = parsed.hidden_size // parsed.num_attention_heads
        writer.add_rope_dimension_count(int(config["rotary_pct"] * head_width))
        writer.add_parallel_residual(parsed.use_parallel_residual)
        writer.add_layer_norm_eps(parsed.layer_norm_eps)
        add_rotary(writer, config)
        return
    if parsed.model_type == "mistral":
        writer.add_sliding_window(parsed.sliding_window)
    writer.add_head_count_kv(parsed.num_key_value_heads)
    writer.add_layer_norm_rms_eps(parsed.rms_norm_eps)
    if "head_dim" in config:
        writer.add_key_length(parsed.head_dim)
        writer.add_value_length(parsed.head_dim)
        writer.add_rope_dimension_count(parsed.head_dim)
    add_rotary(writer, config)


def add_tokenizer(writer: gguf.GGUFWriter, config: Config) -> None:
    padding = [f"[PAD{i}]" for i in range(len(TOKENS), config["vocab_size"])]
    kinds = [gguf.TokenType.CONTROL if t in CONTROLS else gguf.TokenType.NORMAL for t in TOKENS]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(TOKENS + padding)
    writer.add_token_types(kinds + [gguf.TokenType.UNUSED] * len(padding))
    writer.add_token_merges(MERGES)
    writer.add_bos_token_id(config.get("bos_token_id", END_OF_TEXT))
    writer.add_eos_token_id(END_OF_TEXT)
    writer.add_add_bos_token(adds_start_token(config))


def write_gguf(
    path: Path,
    config: Config,
    weights: Weights,
    blocks: dict[str, tuple[NDArray[Any], Quant]] | None = None,
    alignment: int = 0,
    part_tensors: int = 0,
) -> None:
    """Matrices are F16, apart from those given as quantised `blocks`."""
    model_type: str = config["model_type"]
    family = GGUF_FAMILIES.get(model_type, model_type)
    writer = gguf.GGUFWriter(path, family, split_max_tensors=part_tensors)
    if alignment:
        writer.add_custom_alignment(alignment)
    add_settings(writer, config)
    add_tokenizer(writer, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[family.upper()], 3)
    for name, value in weights.items():
        plain = (value.half() if value.ndim == 2 else value).numpy()
        data, kind = blocks[name] if blocks and name in blocks else (plain, None)
        if family == "gpt2" and ".c_" in name:
            data = np.ascontiguousarray(data.T)
        if family == "llama" and (".q_proj" in name or ".k_proj" in name):
            data = to_adjacent_pairs(data, config["head_dim"])
        if "query_key_value" in name:
            data = to_separate_heads(data, config["num_attention_heads"])
        stored_name = names.get_name(name, try_suffixes=(".weight", ".bias"))
        assert stored_name
        writer.add_tensor(stored_name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def encode(value: torch.Tensor, kind: Quant) -> NDArray[Any]:
    if kind not in BLOCK_SCALES:
        return gguf.quantize(value.numpy(), kind)
    block_values, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    shape = (value.numel() // block_values, block_bytes)
    blocks = np.random.default_rng(int(kind)).integers(0, 256, shape, np.uint8)
    for offset, scale in BLOCK_SCALES[kind].items():
        blocks[:, offset : offset + 2] = np.array([scale], "<f2").view(np.uint8)
    return blocks.reshape(len(value), -1)


def write_quantised(root: Path, model: str, types: dict[str, Quant]) -> None:
    weights, blocks = random_weights(QUANTISED), {}
    for name, value in weights.items():
        if kind := types.get(name.split(".")[-2]):
            blocks[name] = encode(value, kind), kind
            weights[name] = torch.tensor(gguf.dequantize(*blocks[name]))
    write_gguf(root / f"{model}.gguf", QUANTISED, weights, blocks)
    write_expected(root, model, QUANTISED, weights)


def write_scalings(root: Path, weights: Weights) -> None:
    """Each rotary scaling in the older layout of config.json, in the newer one, and as GGUF."""
    for kind, scaling in SCALINGS.items():
        name = f"biased-{kind}"
        older = BIASED | {"rope_scaling": {"type" if kind == "linear" else "rope_type": kind}}
        older["rope_scaling"] |= scaling
        newer = {key: value for key, value in BIASED.items() if not key.startswith("rope_")}
        newer["rope_parameters"] = {"rope_type": kind, "rope_theta": BIASED["rope_theta"]} | scaling
        write_json(root / "configs" / f"{name}.json", older)
        write_json(root / "configs" / f"{name}-newer.json", newer)
        write_gguf(root / f"{name}.gguf", older, weights)
        write_expected(root, name, older, weights)


def write_shards(folder: Path, name: str, weights: Weights, save: Any) -> None:
    stem, suffix = name.split(".")
    shards = {key: f"{stem}-{i % 2 + 1:05}-of-00002.{suffix}" for i, key in enumerate(weights)}
    write_json(folder / f"{name}.index.json", {"metadata": {}, "weight_map": shards})
    for shard in set(shards.values()):
        save({key: weights[key] for key in weights if shards[key] == shard}, folder / shard)


def zip_again(original: Path, path: Path, compression: int) -> None:
    with zipfile.ZipFile(original) as old, zipfile.ZipFile(path, "w") as new:
        new.comment = b"a comment follows the end record"
        for name in old.namelist():
            new.writestr(zipfile.ZipInfo(name), old.read(name), compression)


def write_forms(root: Path, config: Config, weights: Weights) -> None:
    for name in "safetensors-shards", "pytorch", "pytorch-shards":
        write_json(root / name / "config.json", config)
    write_gguf(root / "split.gguf", config, weights, part_tensors=8)
    for alignment in 8, 64:
        write_gguf(root / f"aligned-{alignment}.gguf", config, weights, alignment=alignment)
    halves = {name: value.half() for name, value in weights.items()}
    write_shards(root / "safetensors-shards", "model.safetensors", halves, save_file)
    write_shards(root / "pytorch-shards", "pytorch_model.bin", halves, torch.save)
    state = reference(config, weights).bfloat16().state_dict()
    torch.save(state, root / "pytorch/pytorch_model.bin")

    six = torch.arange(6.0)
    records = {
        "matrix": six.view(2, 3),
        "row": six.view(2, 3)[1],
        "transposed": six.view(2, 3).T,
        "parameter": torch.nn.Parameter(six[1:2].half()),
        "mask": torch.ones(1, 1, 2, 2, dtype=torch.bool),
        "scalar": torch.tensor(7, dtype=torch.int32),
        "notes": {"steps": [1, -70000, 1 << 40, 1 << 70], "rate": 0.5, "best": None},
    }
    torch.save(records, root / "records.pt")
    torch.save(records, root / "records-protocol-4.pt", pickle_protocol=4)
    with mock.patch("zipfile.ZIP64_LIMIT", 0):  # the fields that a file above 4 GiB has
        zip_again(root / "records.pt", root / "records-zip64.pt", zipfile.ZIP_STORED)
    zip_again(root / "records.pt", root / "compressed.pt", zipfile.ZIP_DEFLATED)
    torch.save(torch.nn.ReLU(), root / "module.pt")
    torch.save({"model": {"matrix": six}}, root / "nested.pt")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    default = Path(__file__).resolve().parent.parent / "tests/models/fixtures"
    parser.add_argument("--into", type=Path, help="a new folder; default: replace the tests' own")
    into = parser.parse_args().into
    if not into:
        shutil.rmtree(default, ignore_errors=True)
    root = into or default
    root.mkdir(parents=True)

    configs = {"gpt2": GPT2, "llama": LLAMA, "qwen2": QWEN2, "biased": BIASED}
    small = {"gptj": GPTJ, "mistral": MISTRAL, "neox": NEOX, "qwen3": QWEN3, "starcoder": STARCODER}
    small["starcoder-heads"] = STARCODER | {"multi_query": False}
    configs |= small
    weights = {name: random_weights(config) for name, config in configs.items()}
    for name, config in small.items():
        write_folder(root / name, config, weights[name], torch.float16)
    for name in "mistral", "neox", "qwen3", "starcoder":
        write_gguf(root / f"{name}.gguf", configs[name], weights[name])
    write_gguf(root / "neox-sequential.gguf", NEOX | VARIANTS["neox-sequential"], weights["neox"])
    for name, dtype in ("gpt2", torch.float32), ("llama", torch.bfloat16), ("qwen2", torch.float16):
        write_folder(root / name, configs[name], weights[name], dtype)
        write_gguf(root / f"{name}.gguf", configs[name], weights[name])
    bare = {name.removeprefix("transformer."): value for name, value in weights["gpt2"].items()}
    write_folder(root / "gpt2-bare", GPT2, bare, torch.float16)
    head = {"lm_head.weight": weights["biased"]["model.embed_tokens.weight"]}
    write_folder(root / "biased", BIASED, weights["biased"] | head, torch.float16)

    for name, config in configs.items():
        write_expected(root, name, config, weights[name])
    for name, changes in VARIANTS.items():
        base = name.split("-")[0]
        write_json(root / "configs" / f"{name}.json", configs[base] | changes)
        write_expected(root, name, configs[base] | changes, weights[base])
    write_scalings(root, weights["biased"])
    write_quantised(root, "quantised", QUANTISED_TYPES)
    write_quantised(root, "quantised-small", SMALLEST_TYPES)
    write_forms(root / "forms", MISTRAL, weights["mistral"])


if __name__ == "__main__":
    main()
