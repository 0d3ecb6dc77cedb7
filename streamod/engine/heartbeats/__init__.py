"""Sources, hosts and workloads that stop reporting."""
