"""What runs a model: the engines, their worker processes, and executors that spread the work.

This package is internal. Import its modules by name, so that a worker loads only the runtime that it needs.
"""
