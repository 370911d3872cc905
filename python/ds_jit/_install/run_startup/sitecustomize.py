"""Turns the hook on in each Python under `ds-jit run`, and then runs the module that it hides."""

import os
import sys
from importlib import import_module, util

here = os.path.dirname(os.path.abspath(__file__))
with open(os.path.join(here, "..", "..", "_hook", "startup.py"), encoding="utf-8") as file:
    exec(file.read(), {})

sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
this = sys.modules.pop(__name__)
if util.find_spec(__name__):
    import_module(__name__)
else:
    sys.modules[__name__] = this
