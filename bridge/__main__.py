"""`python -m bridge`, the same as `onnx-bridge`."""

from bridge.cli import main

if __name__ == "__main__":
    main()
