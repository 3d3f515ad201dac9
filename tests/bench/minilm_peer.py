"""Writes what the minilm benchmark needs into a folder: ONNX Runtime, its models, and sentences.

Each model is there as published, and again after ONNX Runtime's own optimiser for transformers, which fuses
more than a session does.
"""

import json
import shutil
import sys
from pathlib import Path

import onnxruntime
from huggingface_hub import hf_hub_download
from onnx import TensorProto
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model

MODEL = "Xenova/all-MiniLM-L6-v2"
ROOT = Path(__file__).parents[2]
ODD_SENTENCES = [
    "",
    "a",
    "?!",
    "3.14159 2.71828 1.41421",
    "Où est la gare ? 東京はどこですか 🙂",
    "no " * 200,
]


def copy_library(folder: Path) -> None:
    (library,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
    shutil.copyfile(library, folder / "libonnxruntime.so.1")


def write_models(folder: Path) -> None:
    shutil.copyfile(hf_hub_download(MODEL, "onnx/model.onnx"), folder / "f32-published.onnx")
    shutil.copyfile(hf_hub_download(MODEL, "onnx/model_quantized.onnx"), folder / "int8-published.onnx")
    config = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_bytes())
    fused = optimize_model(
        str(folder / "f32-published.onnx"),
        num_heads=config["num_attention_heads"],
        hidden_size=config["hidden_size"],
        opt_level=0,
    )
    fused.save_model_to_file(str(folder / "f32-fused.onnx"))
    quantize_dynamic(
        folder / "f32-fused.onnx",
        folder / "int8-fused.onnx",
        per_channel=True,
        weight_type=QuantType.QInt8,
        extra_options={"DefaultTensorType": TensorProto.FLOAT},
    )


def sentences() -> list[str]:
    """The example's, some odd ones, and runs of the language manual's words of growing length."""
    everyday = (ROOT / "dsl-examples/minilm/sentences.txt").read_text(encoding="utf-8").splitlines()
    words = (ROOT / "docs/language.md").read_text(encoding="utf-8").split()
    return everyday + ODD_SENTENCES + [" ".join(words[20 * i :][: 1 + i * i // 6]) for i in range(1, 41)]


if __name__ == "__main__":
    copy_library(Path(sys.argv[1]))
    write_models(Path(sys.argv[1]))
    Path(sys.argv[1], "sentences.txt").write_text("\n".join(sentences()) + "\n", encoding="utf-8")
