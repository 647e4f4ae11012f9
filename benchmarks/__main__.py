"""python -m benchmarks [MODULE [PART]]: all the figures, or those of one module here."""

import sys
from importlib import import_module

_PARTS = "command library calls memory transforms chart features questions costs streams served"

if __name__ == "__main__":
    for part in sys.argv[1:2] or _PARTS.split():
        import_module(f"benchmarks.{part}").main(*sys.argv[2:])
