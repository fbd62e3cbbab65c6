"""The converters of scikit-learn, in modules that are named as its own are."""
