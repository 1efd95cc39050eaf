"""The Invoke tasks. Each reads its flags, calls one function and prints.

Every module here is imported at each start, so it imports its stage inside the task.
"""

import importlib
import pkgutil

from invoke.collection import Collection

from chartquilt.tasks.command import Command


def own_tasks() -> list[Command]:
    """Return chartquilt's tasks, without those that a tasks.py has added to `ns`."""
    tasks = []
    for module in pkgutil.iter_modules(__path__):
        for task in vars(importlib.import_module(f"{__name__}.{module.name}")).values():
            if isinstance(task, Command):
                tasks.append(task)
    return tasks


def _collect() -> Collection:
    root = Collection()
    for task in own_tasks():
        group = task.full_name.rpartition(".")[0]
        if group and group not in root.collections:
            root.add_collection(Collection(group))
        (root.collections[group] if group else root).add_task(task)
    return root


ns = _collect()
