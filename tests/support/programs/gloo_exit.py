"""Once this is imported, Python waits for gloo's workers to be idle before it shuts down.

A worker lets go of a collective's tensors after it has woken the caller, and needs the GIL for
that. If Python is shutting down by then, it unwinds the thread, which aborts the process.
`destroy_process_group` does not join the workers while anything refers to the group, as DeepSpeed
and DDP do, and `os._exit` would hide faults in ds_jit's own exit.
"""

import atexit
import os
import sys
import time

FUTEX_WAIT_BITSET = 9


def is_busy_worker(thread):
    try:
        with open(f"/proc/self/task/{thread}/comm") as name:
            if name.read() != "pt_gloo_runloop\n":
                return False
        with open(f"/proc/self/task/{thread}/syscall") as call:
            arguments = [int(word, 16) for word in call.read().split()[1:7]]
    except OSError:  # The thread has ended, or the system does not tell.
        return False
    # Only the wait for more work is on a condition with no timeout. The wait for the GIL has one.
    return len(arguments) < 6 or (arguments[1] & 0x7F, arguments[3]) != (FUTEX_WAIT_BITSET, 0)


@atexit.register
def wait_for_idle_workers():
    if "torch.distributed" not in sys.modules or not os.path.isdir("/proc/self/task"):
        return
    deadline = time.monotonic() + 30  # A collective whose peer has failed may never end.
    while any(map(is_busy_worker, os.listdir("/proc/self/task"))):
        if time.monotonic() > deadline:
            print("gloo's workers are still busy at exit", file=sys.stderr)
            return
        time.sleep(0.005)
