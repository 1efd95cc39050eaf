"""What every stage stands on: trees, the cache, processes, git, Helm, downloads and errors."""
