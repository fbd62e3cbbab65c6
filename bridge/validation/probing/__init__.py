"""Makes probe rows from what a model knows, and counts how much of the model the compared rows reach."""
