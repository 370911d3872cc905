"""Describes a device, and measures the bandwidth that every share in the tables refers to."""

import argparse
import datetime
from functools import partial
from pathlib import Path

import torch

from results import OURS, record
from timing import all_times, repeat

COPIES = 20  # In a row, so that the host's time is hidden.


def describe(device: str) -> str:
    if device == "cuda":
        return f"{torch.cuda.get_device_name()}, CUDA {torch.version.cuda}"
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next(line for line in lines if line.startswith("model name")).partition(": ")[2]
    return f"{torch.get_num_threads()} cores of {model}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    device = parser.parse_args().device
    a, b = torch.ones(2, 2**28 if device == "cuda" else 2**26, device=device)
    operation, passes, calls = (a.copy_, 2, COPIES) if device == "cuda" else (a.add_, 3, 1)
    seconds = min(all_times({"": partial(repeat, calls, operation, b)}, 15)[""]) / calls
    notes = {"torch": str(torch.__version__), "Date": str(datetime.date.today())}
    record(
        "machine", describe(device), {OURS: seconds}, moved={device: passes * a.nbytes}, notes=notes
    )
