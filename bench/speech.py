#!/usr/bin/env python3
"""Time each stage of `tare speak` beside transformers, at the shape of suno/bark-small.

  speech.py make FOLDER     write such a model with random weights (1.7 GB), and a voice
  speech.py time FOLDER     time both on the same numbers of tokens
  speech.py check FOLDER    compare their greedy waveforms

The model never ends a text, so each run makes exactly --tokens semantic tokens, and so the same
coarse tokens and frames. Needs torch, transformers and numpy.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
import time
import wave
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

ROOT = Path(__file__).resolve().parent.parent
TEXT = "The ferry left at dawn."
STAGES = ["semantic", "coarse", "fine", "codec"]
SAMPLING = {"do_sample": True, "temperature": 0.7, "top_k": 50}
END_TOKEN = 10000

Seconds = dict[str, float]


def make(arguments: argparse.Namespace) -> None:
    def stage(inputs: int, outputs: int) -> dict[str, Any]:
        return {"bias": False, "input_vocab_size": inputs, "output_vocab_size": outputs}

    torch.manual_seed(0)
    config = transformers.BarkConfig(
        semantic_config=stage(129600, 10048),
        coarse_acoustics_config=stage(12096, 12096),
        fine_acoustics_config=stage(1056, 1056),
        codec_config={"model_type": "encodec"},
    )
    model = transformers.BarkModel(config)
    model.semantic.lm_head.weight[END_TOKEN] = 0
    for layer in model.codec_model.quantizer.layers:
        layer.codebook.embed.normal_()
    config.save_pretrained(arguments.folder)
    torch.save(model.state_dict(), arguments.folder / "pytorch_model.bin")
    transformers.AutoTokenizer.from_pretrained(arguments.tokenizer).save_pretrained(
        arguments.folder
    )
    random = np.random.default_rng(0)
    codes = random.integers(1024, size=(8, 520))
    np.savez(
        arguments.folder / "voice.npz",
        semantic_prompt=random.integers(END_TOKEN, size=346),
        coarse_prompt=codes[:2],
        fine_prompt=codes,
    )


def write_generation_config(arguments: argparse.Namespace) -> None:
    settings = {
        "codebook_size": 1024,
        "semantic_config": {**SAMPLING, "max_new_tokens": arguments.tokens},
        "coarse_acoustics_config": SAMPLING,
        "fine_acoustics_config": {"temperature": 0.5},
    }
    (arguments.folder / "generation_config.json").write_text(json.dumps(settings))


def run_tare(arguments: argparse.Namespace, *options: str) -> tuple[Seconds, Any]:
    with tempfile.NamedTemporaryFile(suffix=".wav") as output:
        command = [arguments.tare, "speak", arguments.folder, "-p", TEXT, "-o", output.name]
        command += ["-t", str(arguments.threads), "--device", "cpu", "--json", *options]
        command += ["--voice", arguments.voice] if arguments.voice else []
        result = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
        if "error" in result:
            raise SystemExit(result["error"])
        with wave.open(output.name) as file:
            samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768
    return result["stage_seconds"], samples


def run_transformers(arguments: argparse.Namespace, **options: Any) -> tuple[Seconds, Any]:
    torch.set_num_threads(arguments.threads)
    model: Any = transformers.BarkModel.from_pretrained(arguments.folder)
    for weight in model.parameters():
        weight.sum()  # Pages in what is mapped, as tare's loading does.
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.folder)
    inputs = transformers.BarkProcessor(tokenizer)(TEXT, voice_preset=arguments.voice)
    seconds: Seconds = {}

    def timed(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*positional: Any, **named: Any) -> Any:
            start = time.perf_counter()
            result = function(*positional, **named)
            seconds[stage] = time.perf_counter() - start
            return result

        return call

    for stage, module in zip(
        STAGES, (model.semantic, model.coarse_acoustics, model.fine_acoustics)
    ):
        module.generate = timed(stage, module.generate)
    model.codec_decode = timed("codec", model.codec_decode)
    return seconds, model.generate(**inputs, **options)[0].numpy()


def compare_times(arguments: argparse.Namespace) -> None:
    write_generation_config(arguments)
    runs = {
        "transformers": run_transformers(arguments),
        "tare": run_tare(arguments),
        "tare q8_0": run_tare(arguments, "--quantize", "q8_0"),
    }
    if len({len(samples) for _, samples in runs.values()}) != 1:
        raise SystemExit("the runs made different numbers of samples")
    baseline = sum(runs["transformers"][0].values())
    print(f"{'seconds':14}" + "".join(f"{name:>10}" for name in [*STAGES, "whole", "ratio"]))
    for name, (seconds, _) in runs.items():
        whole = sum(seconds.values())
        row = [*(seconds[stage] for stage in STAGES), whole, baseline / whole]
        print(f"{name:14}" + "".join(f"{value:10.2f}" for value in row))


def compare_samples(arguments: argparse.Namespace) -> None:
    write_generation_config(arguments)
    _, expected = run_transformers(arguments, do_sample=False, fine_temperature=1.0)
    _, samples = run_tare(arguments, "--temp", "0", "--cache", "f32")
    difference = np.abs(samples - expected.clip(-1, 1)).max()
    print(
        f"{len(samples)} samples with a deviation of {expected.std():.2g}: off by {difference:.2g}"
    )
    if not difference <= 1e-3:
        raise SystemExit("the waveforms differ by more than 1e-3")


def main() -> None:
    actions = {"make": make, "time": compare_times, "check": compare_samples}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=actions)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tokens", type=int, default=100, help="semantic ones; 50 last a second")
    parser.add_argument("--voice", help="an .npz file, such as FOLDER/voice.npz")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--tokenizer", default="google-bert/bert-base-multilingual-cased")
    parser.add_argument("--tare", default=str(ROOT / "build/bin/tare"))
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    actions[arguments.action](arguments)


if __name__ == "__main__":
    main()
