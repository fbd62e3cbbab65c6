"""What the expansions of the text operations are written with."""
