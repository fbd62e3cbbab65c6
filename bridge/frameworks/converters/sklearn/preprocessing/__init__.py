"""Converters for `sklearn.preprocessing`."""
