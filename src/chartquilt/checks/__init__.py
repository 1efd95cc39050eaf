"""The engine that runs rules and reports their findings. The rules are in `chartquilt.rules`.

`rule` says what a rule is, and `about` and `part_findings` help it make findings. `run` then runs
each rule on every target and profile (`schedule`), follows each finding to its patch
(`provenance`), applies `doubts`, `waivers` and `severity`, and drops `echoes`. `formats` prints the
report.
"""
