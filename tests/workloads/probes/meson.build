# Workloads for the probes tests.
