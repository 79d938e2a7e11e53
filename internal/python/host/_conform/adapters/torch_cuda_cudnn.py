"""PyTorch scaled_dot_product_attention, on its cuDNN back end.

Untested: it has not been run on a GPU.
"""

from ._sdpa import sdpa_engine

attention = sdpa_engine(
    "CUDNN_ATTENTION",
    device="cuda",
    dtype="f16,bf16",
    head_sizes=range(8, 129, 8),
)
