"""torch's random generators."""

import threading

import torch

_PHILOX_STEP = 4  # It gives this many numbers at a time.
_reserving = threading.Lock()
_read_by_graphs: list[torch.Tensor] = []


def default_generator(device: torch.device) -> torch.Generator:
    if device.type == "cpu":
        return torch.default_generator
    torch.cuda.init()  # type: ignore[no-untyped-call]
    return torch.cuda.default_generators[device.index]


def make_generator(device: torch.device) -> torch.Generator:
    return torch.Generator(device)


def clone_generator(generator: torch.Generator) -> torch.Generator:
    return torch.Generator(generator.device).set_state(generator.get_state())


def random64(generator: torch.Generator) -> int:
    number = torch.empty((), dtype=torch.int64, device="cpu")
    return int(number.random_(-(2**63), None, generator=generator))


def reserve_philox_numbers(generator: torch.Generator, count: int) -> tuple[int, int]:
    with _reserving:
        offset = generator.get_offset()
        generator.set_offset(offset + count + -count % _PHILOX_STEP)
    return generator.initial_seed(), offset


def philox_in_graph(generator: torch.Generator, count: int) -> tuple[int, int, int] | None:
    """During a capture, the addresses of the seed and of the offset, and what to add to that."""
    if not torch.cuda.is_current_stream_capturing():
        return None
    if hasattr(generator, "philox_state"):
        seed, offset, within_graph = generator.philox_state(count)
        return seed.data_ptr(), offset.data_ptr(), int(within_graph)
    # In an older torch only its own kernels can follow the generator, so each replay draws a seed.
    state = torch.zeros(2, dtype=torch.int64, device=generator.device)
    state[0].random_(generator=generator)
    _read_by_graphs.append(state)
    return state[0].data_ptr(), state[1].data_ptr(), 0
