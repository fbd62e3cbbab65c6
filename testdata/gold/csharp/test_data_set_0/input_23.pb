
optional_of_empty_sequence*