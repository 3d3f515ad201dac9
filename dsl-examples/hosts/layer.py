"""Runs a linear layer on NumPy arrays, and on tensors too if PyTorch is installed.

tilec linear.tile --python linear.py
PYTHONPATH=. python3 hosts/layer.py
"""

import importlib.util
import math

import linear
import numpy as np

random = np.random.default_rng(1)
x = random.standard_normal((37, 300), np.float32)
weights = random.standard_normal((200, 300), np.float32) / 16
bias = random.standard_normal(200, np.float32)

packed = linear.linear_gelu_pack(weights)  # once
y = linear.linear_gelu(x, packed, bias)  # the sizes come from the shapes, and y is allocated

sums = x.astype(np.float64) @ weights.T + bias
np.testing.assert_allclose(y, sums * np.vectorize(math.erfc)(-sums / math.sqrt(2)) / 2, atol=1e-4)
print(f"the {y.shape} result matches NumPy")

if importlib.util.find_spec("torch"):
    import torch

    layer = torch.nn.Linear(300, 200).requires_grad_(False)
    inputs, outputs = torch.randn(37, 300), torch.empty(37, 200)
    linear.linear_gelu(inputs, linear.linear_gelu_pack(layer.weight), layer.bias, outputs)  # written in place
    torch.testing.assert_close(outputs, torch.nn.functional.gelu(layer(inputs)))
    print("the tensor matches PyTorch")
