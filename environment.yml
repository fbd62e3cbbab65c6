name: onnx-dotnet-bridge
channels:
  - conda-forge
dependencies:
  # The product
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
  - openpyxl
  # The build
  - dotnet-sdk=10
  - pip
  - hatchling
  - editables
  - python-build
  - twine
  - actionlint
  # Tests and benchmarks
  - pytest
  - pytest-xdist
  - hypothesis
  - ruff
  - mypy
  - types-protobuf
  - onnx-ir
  - m2cgen
  - pandas
  - pillow
  - polars
  - scikit-learn
  - skl2onnx
  - lightgbm=*=cpu*
  - xgboost=3.*=cpu*
  - onnxmltools
  - distributed
  # The browser in which the HTML reports are tested
  - selenium
  - firefox
  - geckodriver
  # On Linux, Firefox links to GTK, X11, D-Bus and ALSA, and its package does not say so. These two bring them all.
  # alsa-lib itself exists for Linux only, and conda cannot select by platform in this file.
  - gtk3
  - portaudio
