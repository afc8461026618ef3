"""The `diffsurf` command. Each command imports the models only when it runs, which keeps `--help` quick."""

import signal
import sys
from collections.abc import Callable, Sequence

import tyro

from diffsurf.cli.animate import animate
from diffsurf.cli.fit import fit
from diffsurf.cli.generate import generate
from diffsurf.cli.morph import morph
from diffsurf.cli.pose import pose
from diffsurf.cli.publish import publish, publish_demo
from diffsurf.cli.recover import recover
from diffsurf.errors import InputError

COMMANDS = (generate, pose, animate, morph, fit, recover, publish, publish_demo)


def _summary(command: Callable[..., None]) -> Callable[[], None]:
    """A command's line in the list, without its options, which are slow to read."""

    def listed() -> None: ...

    listed.__doc__ = str(command.__doc__).partition("\n")[0]
    return listed


def main(arguments: Sequence[str] | None = None) -> None:
    # Unwinding, where the default is to die on the spot, removes the draft of the file being written.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    arguments = sys.argv[1:] if arguments is None else arguments
    named = {command.__name__.replace("_", "-"): command for command in COMMANDS}
    try:
        tyro.extras.subcommand_cli_from_dict(
            {name: command if name in arguments[:1] else _summary(command) for name, command in named.items()},
            prog="diffsurf",
            description="Generate and reconstruct posed 3D surfaces.",
            args=arguments,
            config=(tyro.conf.OmitArgPrefixes, tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone),
        )
    except InputError as error:
        sys.exit(f"diffsurf: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"diffsurf: {place}{error.strerror or error}")
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "allocate memory" not in str(error):  # as PyTorch reports it
            raise
        sys.exit("diffsurf: out of memory. Ask for fewer meshes or frames at a time")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    finally:
        signal.signal(signal.SIGTERM, before)
