# Workloads for the record tests.
