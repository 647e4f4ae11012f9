"""What the library and its peers are both given."""

ROWS, N = 3_000_000, 100
COUNTERS = 1536  # As in DataSketches' table of 2^11.
WIDTH, DEPTH = 2**14, 5
FEW = ["a", "b", "a", "c", "a"]
