"""PyTorch scaled_dot_product_attention, on its CUDA flash back end.

Untested: it has not been run on a GPU.
"""

from ._sdpa import sdpa_engine

attention = sdpa_engine(
    "FLASH_ATTENTION",
    device="cuda",
    dtype="f16,bf16",
    max_head_size=256,
    unsupported="mask,key_padding,bias,value_size",
    exclusive=[["causal", "cross_length"]],
)
