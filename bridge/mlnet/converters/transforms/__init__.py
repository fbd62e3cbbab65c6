"""The stages of Microsoft.ML.Transforms."""
