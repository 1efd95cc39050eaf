"""A Flux repository, as Flux's controllers see it."""
