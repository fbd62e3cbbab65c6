"""Traces the text methods of pandas, of `str` and of `re`."""
