"""The pipelines of docs/python-exports.md. Each module of this package is a group, and has an `all_of`."""
