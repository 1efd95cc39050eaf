"""./inv benchmark: chartquilt beside the tools that it replaces."""
