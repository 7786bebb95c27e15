# tests/support/probe_workloads.py builds these when a test first needs them, since they take
# compilers that ktr itself does not.
