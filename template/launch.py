"""What the Flex Template launcher runs."""

import sys

from heavyhitters.pipelines.cli.main import run
from heavyhitters.pipelines.cli.template import command_line

if __name__ == "__main__":
    sys.exit(run(command_line(sys.argv[1:])))
