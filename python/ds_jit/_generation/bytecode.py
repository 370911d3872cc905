"""Lists the names that a function reads, as Python's compiler recorded them."""

import dis
import functools
from types import CodeType

Chain = tuple[str, ...]  # A global name or "self", and then attributes: ("torch", "nn", "init").


@functools.cache
def chains_read_by(code: CodeType) -> frozenset[Chain]:
    """It includes those of the functions that are defined inside."""
    chains: list[list[str]] = []
    chain: list[str] = []
    for instruction in dis.get_instructions(code):
        operation, operand = instruction.opname, instruction.argval
        if operation in ("LOAD_ATTR", "LOAD_METHOD"):
            chain.append(operand)
        elif operation != "EXTENDED_ARG":
            # From Python 3.13, one instruction may handle two local variables.
            name = operand[-1] if operand and isinstance(operand, tuple) else operand
            is_self = name == "self" and ("LOAD_FAST" in operation or operation == "LOAD_DEREF")
            chain = [name if is_self or operation == "LOAD_GLOBAL" else ""]
            chains.append(chain)
    inner = (chains_read_by(each) for each in code.co_consts if isinstance(each, CodeType))
    return frozenset(tuple(each) for each in chains if each[0]).union(*inner)
