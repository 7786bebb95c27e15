# Workloads for the stacks tests.
