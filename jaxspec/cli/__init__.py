"""The `jaxspec` command. Each subcommand is a module that imports JAX only once it has work."""

import importlib
import importlib.metadata
import sys
from collections.abc import Sequence

from jaxspec.errors import InputError, require

_COMMANDS = {
    "design": "Choose filters and their tile, and verify the result",
    "train": "Train a network that recovers cubes from a camera's images",
    "simulate": "Record cubes as a camera would",
    "reconstruct": "Recover cubes from frames or images",
    "evaluate": "Measure run folders on scenes",
    "fit-prior": "Refit the packaged prior",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command in ("-h", "--help"):
        listing = "\n".join(f"  {name:<13}{purpose}" for name, purpose in _COMMANDS.items())
        print(f"usage: jaxspec COMMAND [--help] ...\n\n{listing}")
        return 0
    if command == "--version":
        print("jaxspec", importlib.metadata.version("jaxspec-imaging"))
        return 0
    try:
        require(command in _COMMANDS, f"no command {command}; choose from {', '.join(_COMMANDS)}")
        importlib.import_module(f"{__name__}.{command.replace('-', '_')}").main(rest)
    except InputError as error:
        return _fail(str(error), 2)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    return 0


def _fail(message: str, status: int) -> int:
    print("jaxspec:", *message.split("\n"), file=sys.stderr)
    return status
