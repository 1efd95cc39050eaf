"""What every stage stands on: errors, trees, files, the cache, progress and parallel work."""
