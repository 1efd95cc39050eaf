"""Which values a chart can read, found by following its templates without running them.

Every branch is taken, and a key that depends on data stands for any key. What cannot be followed
counts as read whole. So a value that no result covers has no effect, whatever the other values are.
"""
