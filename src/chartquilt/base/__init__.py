"""What every stage stands on: trees, the cache, subprocesses, tools, YAML and errors."""
