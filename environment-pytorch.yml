# The slow suite `pytorch` runs in this, which scripts/environments.py installs. .NET comes from environment.yml.
name: onnx-dotnet-bridge-pytorch
channels:
  - conda-forge
dependencies:
  - python=3.11
  - numpy
  - ml_dtypes
  - onnx=1.22
  - onnxruntime=1.26=*cpu
  - pythonnet
  - typer
  - rich
  - jinja2
  - pyarrow
  - pytest
  - pytorch-cpu
