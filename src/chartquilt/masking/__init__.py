"""What a credential is, and hiding it. Nothing here knows the rest of chartquilt.

A credential gives itself away in two ways:

- By its *look*: the name that it stands under, its form, or its place in a command
  (`credentials`), also where an earlier line of a file gives the name (`files`).
- By being *known*: the run has found it in some values or a Secret (`known`), and it recurs.

`masker.Masker` hides both kinds. A run has one.
"""
