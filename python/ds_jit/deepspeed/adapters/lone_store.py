"""The store of a process group that has one rank, and so needs no server."""

from datetime import timedelta

from torch._C._distributed_c10d import Store


class LoneStore(Store):
    """Stands for torch's HashStore, which its Windows builds lack."""

    def __init__(self) -> None:
        super().__init__()
        self._values: dict[str, bytes] = {}

    def set(self, key: str, value: str | bytes) -> None:
        self._values[key] = value.encode() if isinstance(value, str) else value

    def get(self, key: str) -> bytes:
        return self._values[key]

    def add(self, key: str, value: int) -> int:
        total = int(self._values.get(key, 0)) + value
        self.set(key, str(total))
        return total

    def check(self, keys: list[str]) -> bool:
        return all(key in self._values for key in keys)

    def wait(self, keys: list[str], timeout: timedelta | None = None) -> None:
        if not self.check(keys):
            raise KeyError(f"no other rank exists that could set {keys}")

    def clone(self) -> Store:
        return self


# torch's C++ side does not keep the Python half of a store alive.
STORES: list[LoneStore] = []
