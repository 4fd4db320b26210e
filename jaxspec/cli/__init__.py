"""The `jaxspec` command. Each subcommand is a module that imports JAX only once it has work."""

import gc
import importlib
import io
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import jaxspec
from jaxspec.cli import runtime
from jaxspec.console import said_once
from jaxspec.errors import InputError, is_out_of_memory, one_line, renaming, require

_COMMANDS = {
    "design": "Choose filters and their tile, and measure the result",
    "tradeoff": "Show error against the count of filters, the tile and the noise",
    "train": "Train a network that recovers cubes from a camera's images",
    "simulate": "Record cubes as a camera would",
    "reconstruct": "Recover cubes from frames or images",
    "demosaic": "Estimate every channel at every pixel of mosaic frames, with no calibration",
    "map": "Read an index, a colour or another task's map from any cubes",
    "evaluate": "Measure run folders on scenes",
    "calibrate": "Make a run folder for a real camera, from a chart, photos or curves",
    "inspect": "Say what a file of cubes, curves or frames holds",
    "convert": "Write a cube in another format",
    "view": "Write a page for looking at a cube",
    "study": "Rerun one of the papers' experiments, and say what held",
    "fit-prior": "Refit the packaged prior",
    "pretrain": "Retrain the packaged network",
}


def program(*command: str) -> NoReturn:
    """Be the program: set the process up, and run the command line, after these words."""
    arguments = [*command, *sys.argv[1:]]
    if arguments and not {"-h", "--help", "--version"} & set(arguments):
        runtime.compile_quickly()
        runtime.use_one_blas_thread()
        runtime.keep_compiled_code()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Names from files may hold any letter.
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.filterwarnings("ignore", "Glyph .* missing")  # Tables spell out what a figure cannot.
    # Code that cannot be read from the cache, or written to it, is compiled as usual.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    status = main(arguments)
    gc.freeze()  # Or Python would spend half a second on garbage as it exits.
    sys.exit(status)


def main(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status."""
    command, *rest = arguments or ["--help"]
    if command in ("-h", "--help"):
        listing = "\n".join(f"  {name:<13}{purpose}" for name, purpose in _COMMANDS.items())
        print(f"usage: jaxspec COMMAND [--help] ...\n\n{listing}")
        return 0
    if command == "--version":
        print("jaxspec", jaxspec.__version__)
        return 0
    try:
        require(command in _COMMANDS, f"no command {command}; choose from {', '.join(_COMMANDS)}")
        with renaming(method="reconstruct"):
            importlib.import_module(f"{__name__}.{command.replace('-', '_')}").main(rest)
    except Exception as error:
        if not (isinstance(error, InputError | OSError) or is_out_of_memory(error)):
            raise
        # JAX adds a note of its own, on the traceback, which is not shown.
        advice = (note for note in getattr(error, "__notes__", ()) if "traceback" not in note)
        return _fail("\n".join([one_line(error), *advice]), 2)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    finally:
        said_once.clear()
    return 0


def _fail(message: str, status: int) -> int:
    print("jaxspec:", message, file=sys.stderr)
    return status
