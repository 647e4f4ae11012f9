"""Speed beside the peers. `make bench` runs it, and docs/speed.md gives the method."""
