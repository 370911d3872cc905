"""Runs programs/compiled_graphs.py with no compiler on the path, and Inductor's cache empty."""

import sys

from support import PROGRAMS, printed_json, run


def compare_graphs(folder, *arguments):
    """Gives whether each kernel that ds_jit provided was compiled, and the finished process."""
    env = {"PATH": folder, "CXX": None, "TORCHINDUCTOR_CACHE_DIR": folder}
    program = PROGRAMS / "compiled_graphs.py"
    finished = run(sys.executable, program, *arguments, env=env, timeout=3600)
    return printed_json(finished)["compiled"], finished
