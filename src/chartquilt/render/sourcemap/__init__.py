"""The source map: for each field of a rendered object, the template line and the value behind it.

Helm keeps no such map, so it is measured:

1. Real Helm runs a copy of the chart with probes (`gotemplate.probes`). They log each piece of text
   and each value that is printed, and the address of each map that a value is read from.
2. `replay` puts the log together again. A file's output is a row of pieces, and a piece that an
   action printed keeps the outputs of the helpers that the action included.
3. `origins` finds a field's characters in that output, and follows them down into those helpers
   and into the values. Each step is confirmed by the content.

The objects in the traced output must be those of the plain render. Where they are not, or the trace
fails, there is no origin. Nothing that is packaged or judged comes from a traced render. For a
chart that uses a random function, only the objects' fields are compared, and not their values.
"""
