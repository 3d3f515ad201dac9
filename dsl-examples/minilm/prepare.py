"""Writes the two files that the minilm program reads: a model's weights, and sentences as tokens.

MODEL is a name on the Hugging Face hub, or a folder with config.json, model.safetensors and tokenizer.json.
"""

import argparse
import json
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer, Truncation

SIZES = (
    "hidden_size",
    "num_attention_heads",
    "num_hidden_layers",
    "intermediate_size",
    "vocab_size",
    "max_position_embeddings",
)
# What the kernels take for granted.
REQUIRED = {
    "model_type": "bert",
    "hidden_size": 384,
    "num_attention_heads": 12,
    "hidden_act": "gelu",
    "layer_norm_eps": 1e-12,
}


def model_file(model: str, name: str) -> Path:
    return Path(model, name) if Path(model).is_dir() else Path(hf_hub_download(model, name))


def read_config(model: str) -> dict[str, Any]:
    config: dict[str, Any] = json.loads(model_file(model, "config.json").read_bytes())
    for key, value in REQUIRED.items():
        if config.get(key) != value:
            raise ValueError(f"its {key} is {config.get(key)!r}, and the kernels need {value!r}")
    return config


def tensor_names(layers: int) -> Iterator[str]:
    """In the order in which encoder.c reads them."""
    yield from (f"embeddings.{kind}_embeddings.weight" for kind in ("word", "position", "token_type"))
    yield from (f"embeddings.LayerNorm.{part}" for part in ("weight", "bias"))
    for layer in (f"encoder.layer.{number}" for number in range(layers)):
        for part in ("weight", "bias"):
            yield from (f"{layer}.attention.self.{role}.{part}" for role in ("query", "key", "value"))
        for module in (
            "attention.output.dense",
            "attention.output.LayerNorm",
            "intermediate.dense",
            "output.dense",
            "output.LayerNorm",
        ):
            yield from (f"{layer}.{module}.{part}" for part in ("weight", "bias"))


def export_weights(model: str) -> bytes:
    config = read_config(model)
    tensors = load_file(model_file(model, "model.safetensors"))
    pieces = [b"minilm1\n", struct.pack("<6i", *(config[key] for key in SIZES))]
    for name in tensor_names(config["num_hidden_layers"]):
        if name not in tensors:
            raise ValueError(f"model.safetensors has no {name}")
        # A lone sentence is all of the first token type.
        values = tensors[name][0] if "token_type" in name else tensors[name]
        pieces.append(np.asarray(values, "<f4").tobytes())
    return b"".join(pieces)


def tokenize(model: str, text: str) -> bytes:
    limit = read_config(model)["max_position_embeddings"]
    tokenizer = Tokenizer.from_file(str(model_file(model, "tokenizer.json")))
    tokenizer.padding = None
    tokenizer.truncation = Truncation(max_length=limit)
    compiled = tokenizer.compile()
    lines = []
    for number, sentence in enumerate(text.removesuffix("\n").split("\n") if text else [], 1):
        tokens = compiled.encode(sentence).ids
        if len(tokens) == limit:
            print(f"prepare.py: line {number} is read only up to {limit} tokens", file=sys.stderr)
        lines.append(" ".join(map(str, tokens)) + "\t" + sentence.replace("\0", "") + "\n")
    return "".join(lines).encode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("output", metavar="OUTPUT", type=Path)
    parser.add_argument("--tokenize", metavar="TEXT", type=Path, help="write this file's lines as tokens")
    arguments = parser.parse_args()
    try:
        text = arguments.tokenize.read_text(encoding="utf-8-sig") if arguments.tokenize else None
    except (OSError, UnicodeError) as error:
        sys.exit(f"prepare.py: cannot read {arguments.tokenize}: {error}")
    try:
        contents = export_weights(arguments.model) if text is None else tokenize(arguments.model, text)
    except Exception as error:  # noqa: BLE001 (the libraries' errors have no narrower base)
        sys.exit(f"prepare.py: cannot use the model {arguments.model}: {error}")
    try:
        arguments.output.write_bytes(contents)
    except OSError as error:
        sys.exit(f"prepare.py: {error}")


if __name__ == "__main__":
    main()
