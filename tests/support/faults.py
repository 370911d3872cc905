"""Makes this process's system calls fail, kill it or hang it, through seccomp."""

import ctypes
import signal
import struct
import sys

CALLS = {
    "flock": [73],
    "spawn": [56, 58, 435],
    "wait": [61],
    "mkdir": [83, 258],
    "chmod": [90, 91, 268],
    "write": [1],
    "rename": [82, 264, 316],
    "unlink": [87, 263],
    "pread": [17],
    "list": [217],
    "io_getevents": [208],
}
KILL, TRAP, ERRNO, ALLOW = 0x80000000, 0x00030000, 0x00050000, 0x7FFF0000
libc = ctypes.CDLL(None, use_errno=True) if sys.platform == "linux" else None


def fail(call, errno):
    _filter(call, ERRNO | errno)


def die_at(call):
    libc.prctl(4, 0)  # PR_SET_DUMPABLE: no core file.
    _filter(call, KILL)


def hang_at(call):
    libc.signal(signal.SIGSYS, libc.pause)
    _filter(call, TRAP)


def _filter(call, action):
    def instruction(code, operand, if_true=0, if_false=0):
        return struct.pack("HBBI", code, if_true, if_false, operand)

    load, jump_if_equal, jump_if_above, answer = 0x20, 0x15, 0x25, 0x06
    call_number, first_argument = 0, 16
    # The compiler inherits the filter, and must still reach its standard streams.
    program = instruction(load, first_argument) + instruction(jump_if_above, 2, 1, 0)
    program += instruction(answer, ALLOW) + instruction(load, call_number)
    for number in CALLS[call]:
        program += instruction(jump_if_equal, number, 0, 1) + instruction(answer, action)
    program += instruction(answer, ALLOW)
    code = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    no_new_privileges, set_seccomp, as_filter = 38, 22, 2
    assert libc.prctl(no_new_privileges, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
    assert libc.prctl(set_seccomp, ctypes.c_ulong(as_filter), header) == 0, ctypes.get_errno()
