"""The job on input that ends."""
