"""PyTorch's side of the benchmark. It prints its version and instruction set, then obeys requests:

input SIZE...             followed by that many raw floats
prepare WORKLOAD THREADS  consumes the inputs so far
output                    runs once, and replies with the result as raw floats
time CALLS                replies with the seconds that so many calls took
"""

import math
import sys
import time
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

Call = Callable[[], Tensor]


def softmax(x: Tensor) -> Call:
    y = torch.empty_like(x)
    return lambda: torch.softmax(x, -1, out=y)


def layer_norm(x: Tensor, gamma: Tensor, beta: Tensor) -> Call:
    return lambda: functional.layer_norm(x, gamma.shape, gamma, beta, 1e-5)


def attention(q: Tensor, k: Tensor, v: Tensor) -> Call:
    return lambda: functional.scaled_dot_product_attention(q, k, v)


def causal_attention(q: Tensor, k: Tensor, v: Tensor) -> Call:
    return lambda: functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def conv2d(x: Tensor, weights: Tensor) -> Call:
    """The weights are plain, but in the order that PyTorch prefers for channels-last images."""
    image = x.permute(0, 3, 1, 2)
    ordered = weights.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
    return lambda: functional.conv2d(image, ordered, padding=1).permute(0, 2, 3, 1)


def linear_gelu(x: Tensor, weights: Tensor, bias: Tensor) -> Call:
    """The operators that PyTorch's own compiler uses for frozen weights."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weights, len(x))
    return lambda: torch.ops.mkldnn._linear_pointwise(x, packed, bias, "gelu", [], "none")


WORKLOADS: dict[str, Callable[..., Call]] = {
    workload.__name__: workload
    for workload in (softmax, layer_norm, attention, causal_attention, conv2d, linear_gelu)
}


def read_tensor(sizes: list[int]) -> Tensor:
    data = bytearray(sys.stdin.buffer.read(4 * math.prod(sizes)))
    return torch.frombuffer(data, dtype=torch.float32).reshape(sizes).clone()  # the copy is aligned


def time_calls(call: Call, count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    return time.perf_counter() - start


def main() -> None:
    print(torch.__version__, torch.backends.cpu.get_cpu_capability(), sep="\n", flush=True)
    inputs: list[Tensor] = []
    for line in sys.stdin.buffer:
        match line.decode().split():
            case ["input", *sizes]:
                inputs.append(read_tensor([int(size) for size in sizes]))
            case ["prepare", workload, threads]:
                torch.set_num_threads(int(threads))
                call = WORKLOADS[workload](*inputs)
                inputs = []
            case ["output"]:
                sys.stdout.buffer.write(call().numpy().tobytes())
            case ["time", count]:
                print(time_calls(call, int(count)))
            case _:
                sys.exit(f"unknown request: {line!r}")
        sys.stdout.flush()


if __name__ == "__main__":
    with torch.inference_mode():
        main()
