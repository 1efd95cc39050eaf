"""What Kubernetes objects mean: workloads, hooks, selectors, quantities, images and schemas."""
