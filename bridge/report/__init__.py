"""Results as people and programs read them. Each format is a module, imported by whoever needs it."""
