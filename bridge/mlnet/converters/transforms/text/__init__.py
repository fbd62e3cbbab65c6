"""The stages of Microsoft.ML.Transforms.Text."""
