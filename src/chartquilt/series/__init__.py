"""Keep a patch series alive: edit, save, drop, status and rebase.

The project's files are the truth: patch files, and a series file or a folder that orders them.
For a person to work on them, they become a git repository with one commit for each patch.

- `edit` turns the series into commits in a `worktree`, and `export` turns commits back into patch
  files, changing as few bytes as it can. A `session` remembers between runs where the work stands.
- `rebase` applies the series to the old upstream, and carries each patch to the new one by a
  three-way `merge`. A merge in doubt is a `conflict`, for a person. What merged well but now
  means something else is reported as `drift`.

Nothing that a person made is ever lost. The project's files change together or not at all, and
unsaved work goes to a branch before a checkout could overwrite it (`shelf`).
"""
