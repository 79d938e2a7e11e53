"""PyTorch scaled_dot_product_attention, on its math back end."""

from ._sdpa import sdpa_engine

attention = sdpa_engine("MATH", dtype="f64,f32,f16,bf16")
