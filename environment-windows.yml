# The Windows builds that `./dev test windows` runs under Wine. scripts/wine.py installs them for win-64.
name: onnx-dotnet-bridge-windows
channels:
  - conda-forge
dependencies:
  - python=3.11
  - numpy
  - pythonnet
  - pytest
  # Under Wine 8.0, .NET 8.0.29 overflows its stack and .NET 10.0.0 ends with an internal error.
  - dotnet-runtime=9
  - ucrt
  - vc14_runtime
  - vcomp14
