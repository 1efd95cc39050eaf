"""The states of a series, a release rendered at each, and the effect of a patch."""
