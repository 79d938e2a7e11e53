# The real engines, reference libraries and linters that CI uses. The lists in
# known-failures/ hold for these versions.
name: attnconform
channels: [conda-forge]
dependencies:
  - python=3.12
  - numpy=2.5.4
  - ml_dtypes=0.5.4
  - pytorch=2.10.0=cpu_mkl*
  - mkl=2025.3.1
  - libblas=*=*mkl
  - jax=0.10.2
  - jaxlib=0.10.2=cpu*
  - mlx=0.31.1
  - onnx=1.21.0
  - onnxruntime=1.24.2=*cpu
  - llama.cpp=8646=cpu*
  - mpmath=1.4.1
  - python-flint=0.8.0
  - safetensors=0.8.0
  - pytest=9.1.1
  - golangci-lint=2.12.2
  - ruff=0.16.9
  - mypy=1.20.0
  - actionlint=1.7.12
