"""Converters for the estimators of `sklearn.ensemble`."""
