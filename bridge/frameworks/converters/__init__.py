"""Converters: each reads the parameters of one kind of fitted step, and says what it computes."""
