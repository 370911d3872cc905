"""The cases of deepspeed_shm_comm. Threads stand in for the ranks, with no process group."""

from concurrent.futures import ThreadPoolExecutor

from ds_jit._check.case import FLOAT_TYPES, Case, Cases, Op, Random, random_case
from ds_jit._check.comparison import assert_equal, assert_updated

_RANKS = 3
_ELEMENTS = 270_001  # Whole buffers are reduced in two rounds, and the short remainder in one.
_TIMEOUT_SECONDS = 600


def _all_reduce(op: Op, random: Random) -> None:
    ranks = [op._Communicator(rank, 1, _TIMEOUT_SECONDS) for rank in range(_RANKS)]
    for rank in ranks:
        rank.connect([each.address() for each in ranks])
    terms = random(_RANKS, _ELEMENTS)
    sums = terms.clone()
    with ThreadPoolExecutor(_RANKS) as threads:
        list(threads.map(lambda rank, tensor: rank.all_reduce(tensor), ranks, sums))
    assert_updated(sums[0], terms[0], terms.double().sum(0))
    assert_equal(sums, sums[0].expand_as(sums))


def _cases(device: str) -> list[Case]:
    return [random_case(_all_reduce, device, dtype) for dtype in FLOAT_TYPES]


CASES: dict[str, Cases] = {"deepspeed_shm_comm": _cases}
