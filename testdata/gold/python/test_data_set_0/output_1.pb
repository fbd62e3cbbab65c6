
optional_empty