# The slow suite `floors` runs in this: the oldest versions that pyproject.toml allows. .NET comes from environment.yml.
name: onnx-dotnet-bridge-floors
channels:
  - conda-forge
dependencies:
  - python=3.11
  - cffi=1.17
  - clr_loader=0.2.10
  - jinja2=3.0
  - ml_dtypes=0.5
  - numpy=2.0
  - onnx=1.22
  - onnxruntime=1.26=*cpu
  - pluggy=1.2
  - pythonnet=3.0.5
  - rich=13.1
  - typer=0.17
  - pandas=2.2
  - polars
  - pyarrow
  - scikit-learn=1.5
  - skl2onnx=1.20
  - lightgbm=4.4
  - xgboost=2.1=cpu*
  - onnxmltools=1.16
  - openpyxl=3.1
  - pytest
  - pytest-xdist
