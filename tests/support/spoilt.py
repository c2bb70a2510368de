"""The clverify command, with a fault planted in the built-in kernels' source.

python spoilt.py OLD NEW COMMAND...
"""

import sys

from clverify.device.codegen import jit
from clverify.harness.cli import main

if __name__ == "__main__":
    old, new, intact = sys.argv.pop(1), sys.argv.pop(1), jit.expanded_source
    jit.expanded_source = lambda *places: intact(*places).replace(old, new)
    main()
