"""Which of the template lines that patches add are run, and values that reach the rest.

Helm decides; our own model of templates only proposes.

1. `lines` finds the added lines in each chart, and the arm (`gotemplate.arms`) of each.
2. `probe` runs ``helm lint`` on a copy with a ``required`` at the start of every arm. Lint logs
   each one that it meets and goes on, so one run tells which arms ran.
3. For an arm that did not run, `trace` follows the templates to it and collects the conditions on
   the way, as `terms` over the values. `solve` changes values until they hold, and `invent` adds
   what the newly opened lines read and nothing defines. The result is a `scenario`.
4. `explore` merges scenarios that do not disturb each other, renders them, and probes them. An arm
   counts as reached only when Helm ran it.
5. `measure` does this for an application and adds up the result, a `model.Coverage`.

For the checks, `landings` finds the fields in which invented values do not fit, and `fitting` makes
of them values that a user would write. Both read schemas through `shapes`.

A line counts if a patch adds it under ``templates/`` of a packaged chart, subchart or library, and
no later patch removes it. Text between the ``define`` blocks of a helper file can never run, and is
left out. The line of an ``if`` or ``end`` belongs to the block around it. An invented value takes
its type from the chart's schema, from its default, or from the function that reads it.

`names` checks the added lines without rendering.
"""
