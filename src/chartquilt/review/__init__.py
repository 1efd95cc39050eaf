"""What a change does to the objects that reach the cluster, and which patch did what.

1. `sides` opens the old and the new side. `chartquilt.history` renders each release at every
   state between them, and names the causes of each changed field.
2. `changes` turns the differing objects into masked changes, with a line diff for each field.
3. For a patch that has no effect, its lines and values say why (`reasons`), and it is rendered
   once more with values that make it run (`previews`).
4. The upgrade from the old side to the new gives findings and restarts.

For the changes, Helm runs only for a release whose chart, values or HelmRelease differ, that sees
other APIs or objects through ``.Capabilities`` or ``lookup``, that names another's changed
ConfigMap or Secret, or that brings a CRD which a chart asks about.

`compare.review` runs all this and gives a `model.Review`, which each of the `formats` prints.
"""
