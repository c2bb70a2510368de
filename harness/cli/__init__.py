"""The command line, which reads options, calls the engine and prints."""

import gc


def main() -> None:
    # Looking for garbage among the modules as they load would take a fifth of the start.
    gc.disable()
    from .app import main as run

    gc.freeze()
    gc.enable()
    run()
