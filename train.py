"""The same as `jaxspec train`."""

import sys

from jaxspec.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
