"""PyTorch scaled_dot_product_attention, on its CUDA memory-efficient back end.

Untested: it has not been run on a GPU.
"""

from ._sdpa import sdpa_engine

attention = sdpa_engine(
    "EFFICIENT_ATTENTION",
    device="cuda",
    dtype="f32,f16,bf16",
    head_sizes=range(8, 257, 8),
)
