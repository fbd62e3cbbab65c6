# The slow suite `libraries` runs in this, since these libraries hold scikit-learn back. .NET comes from environment.yml.
name: onnx-dotnet-bridge-libraries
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
  - pandas
  - scikit-learn
  - skl2onnx
  - lightgbm=*=cpu*
  - xgboost=3.*=cpu*
  - onnxmltools
  - catboost
  - category_encoders
  - imbalanced-learn
  - skops
