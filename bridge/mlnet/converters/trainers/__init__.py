"""The predictors that ML.NET's trainers make, each written from its own parameters."""
