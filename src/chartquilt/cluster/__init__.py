"""Act on a cluster: apply, wait, migrate, remove, and rehearse on a throw-away one."""
