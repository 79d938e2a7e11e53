"""PyTorch scaled_dot_product_attention, on the kernel that PyTorch picks."""

from ._sdpa import sdpa_engine

attention = sdpa_engine(None, dtype="f64,f32,f16,bf16")
