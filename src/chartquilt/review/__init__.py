"""What a change does to the objects that reach the cluster, and which patch did what."""
