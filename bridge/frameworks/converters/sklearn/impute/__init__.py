"""Converters for `sklearn.impute`."""
