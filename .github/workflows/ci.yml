name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  test:
    name: ${{ matrix.os }}, ${{ matrix.dependencies }} dependencies
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
        dependencies: [oldest, newest]
    steps:
      - uses: actions/checkout@v4

      # ./dev then installs environment.yml, which pins the oldest Python, onnx and onnxruntime that we support.
      - if: matrix.dependencies == 'oldest'
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none

      # ./dev fills a venv that it finds with the newest packages on PyPI.
      - if: matrix.dependencies == 'newest'
        uses: actions/setup-python@v5
        with:
          python-version: "3.x"
      - if: matrix.dependencies == 'newest'
        uses: actions/setup-dotnet@v4
        with:
          dotnet-version: "10.0.x"
      - if: matrix.dependencies == 'newest'
        run: python -m venv .venv
      - name: Install OpenMP, which PyPI's LightGBM and XGBoost need
        if: matrix.dependencies == 'newest' && runner.os == 'macOS'
        run: brew install libomp

      - run: ./dev test

  release:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: ./dev release
      - run: ./dev test release
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/
          if-no-files-found: error
