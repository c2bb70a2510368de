"""The command line, which reads options, calls the engine and prints."""

from .app import main

__all__ = ["main"]
