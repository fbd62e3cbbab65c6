"""Pipelines that follow public notebooks, books and templates"""

from python_models.example import Example
from python_models.public import churn, credit, houses, messages, titanic, trips


def all_of() -> list[Example]:
    """Those of `libraries` are left out, since they need an environment of their own."""
    subjects = titanic, houses, churn, credit, trips, messages
    return [example for subject in subjects for example in subject.all_of()]
