#!/usr/bin/env python3
"""Write the tiny random encoders of tests/models/embed/fixtures, and what others make of them.

Needs what make_model_fixtures.py does, and sentence-transformers. It also reads the output of that
script and of make_tokenizer_fixtures.py. The tests need only its own:

  texts.txt          a text on each line
  NAME/, NAME.gguf   an encoder
  expected/NAME.bin  for those, and for some causal models, little-endian: u32 counts of texts and
                     of values in a vector; the u32 count of each text's tokens; the i32 tokens;
                     the f32 last hidden states, by transformers; and f32 vectors, by
                     sentence-transformers, as [mean, first, last][unit, unscaled][text]
"""

from __future__ import annotations

import math
import shutil
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
import transformers
from make_model_fixtures import Config, Weights, write_json
from make_tokenizer_fixtures import FOLDER as TOKENIZERS
from make_tokenizer_fixtures import add_words
from safetensors.torch import save_file
from sentence_transformers.sentence_transformer.modules import Normalize, Pooling
from tokenizers import Tokenizer

MODELS = Path(__file__).resolve().parent.parent / "tests/models/fixtures"
FOLDER = MODELS.parent / "embed/fixtures"
WORDS = Tokenizer.from_file(str(TOKENIZERS / "bert-uncased/tokenizer.json"))

TEXTS = [
    "The scale weighs the box, then the load in the box.",
    "a",
    "Caf\u00e9 \u5929\u79e4, 123!",
    "It's what they've said; we'd go. The leading space, the trailing space.",
    "the load",
]
BERT: Config = {
    "model_type": "bert",
    "vocab_size": WORDS.get_vocab_size(),
    "hidden_size": 32,
    "intermediate_size": 40,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "max_position_embeddings": 96,
    "layer_norm_eps": 1e-2,  # large enough to show
}
ROBERTA: Config = BERT | {
    "model_type": "roberta",
    "hidden_size": 12,
    "type_vocab_size": 1,
    "pad_token_id": 1,
    "hidden_act": "relu",
}
DISTILBERT: Config = {
    "model_type": "distilbert",
    "vocab_size": WORDS.get_vocab_size(),
    "dim": 12,
    "hidden_dim": 20,
    "n_layers": 2,
    "n_heads": 3,
    "max_position_embeddings": 96,
}


def random_encoder(config: Config) -> tuple[Any, Weights]:
    """Large enough that every tensor shows in the result, and exact in F16."""
    loader: Any = transformers.AutoModel
    model = loader.from_config(transformers.AutoConfig.for_model(**config)).eval()
    generator = torch.Generator().manual_seed(1)
    weights = {}
    for name, parameter in model.named_parameters():
        value = torch.randn(parameter.shape, generator=generator)
        if parameter.ndim == 1:
            value = 0.25 * value + name.endswith("weight")
        else:
            value *= 1.25 / math.sqrt(parameter.shape[1])
        parameter.data = value.half().float()
        if not name.startswith("pooler"):
            weights[name] = value.half()
    return model, weights


def write_folder(name: str, config: Config, weights: Weights) -> None:
    write_json(FOLDER / name / "config.json", config)
    save_file(weights, FOLDER / name / "model.safetensors", metadata={"format": "pt"})


def write_gguf(name: str, config: Config, weights: Weights) -> None:
    writer = gguf.GGUFWriter(FOLDER / f"{name}.gguf", "bert")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.CLS)
    add_words(writer, WORDS)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    for key, value in weights.items():
        renamed = names.get_name(key, (".weight", ".bias"))
        assert renamed
        writer.add_tensor(renamed, (value if value.ndim > 1 else value.float()).numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def pooled(states: torch.Tensor, mode: Any, *, is_unit: bool) -> Any:
    mask = torch.ones(1, len(states), dtype=torch.int64)
    features = Pooling(states.shape[1], mode)(
        {"token_embeddings": states[None], "attention_mask": mask}
    )
    return (Normalize()(features) if is_unit else features)["sentence_embedding"][0]


def write_expected(name: str, model: Any, tokenizer: Tokenizer) -> None:
    texts = [tokenizer.encode(text).ids for text in TEXTS]
    with torch.no_grad():
        states = [model(torch.tensor([ids])).last_hidden_state[0] for ids in texts]
    vectors = [
        pooled(rows, mode, is_unit=is_unit)
        for mode in ("mean", "cls", "lasttoken")
        for is_unit in (True, False)
        for rows in states
    ]
    parts = [
        np.array([len(texts), states[0].shape[1], *map(len, texts)], "<u4"),
        np.concatenate(texts).astype("<i4"),
        torch.cat(states).numpy().astype("<f4"),
        torch.cat(vectors).numpy().astype("<f4"),
    ]
    (FOLDER / "expected" / f"{name}.bin").write_bytes(b"".join(part.tobytes() for part in parts))


def as_first_published(name: str) -> str:
    return "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    (FOLDER / "expected").mkdir(parents=True)
    (FOLDER / "texts.txt").write_text("".join(text + "\n" for text in TEXTS), encoding="utf-8")

    model, weights = random_encoder(BERT)
    write_folder("bert", BERT, {as_first_published(key): value for key, value in weights.items()})
    WORDS.save(str(FOLDER / "bert/tokenizer.json"), pretty=False)
    write_gguf("bert", BERT, weights)
    write_expected("bert", model, WORDS)
    for config in ROBERTA, DISTILBERT:
        model, weights = random_encoder(config)
        write_folder(config["model_type"], config, weights)
        write_expected(config["model_type"], model, WORDS)

    loader: Any = transformers.AutoModel
    for name in "gpt2", "mistral", "qwen3":
        model = loader.from_pretrained(
            MODELS / name, dtype=torch.float32, attn_implementation="eager"
        )
        write_expected(name, model, Tokenizer.from_file(str(MODELS / name / "tokenizer.json")))


if __name__ == "__main__":
    main()
