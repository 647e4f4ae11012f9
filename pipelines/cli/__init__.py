"""The `heavyhitters` command. Beam is imported only once the flags are known to be sound."""
