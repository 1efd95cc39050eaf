"""Keep a patch series alive: edit, save, drop, status and rebase."""
