"""Go templates: their syntax, the values that they read, and changes to a copy of them."""
