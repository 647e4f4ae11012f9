"""The job on unbounded input."""
