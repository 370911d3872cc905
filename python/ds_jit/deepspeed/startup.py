# `ds-jit enable` copies this text into a .pth file, where it outlives the release that wrote it.
# So it asks only for `import ds_jit`, and only when something looks for DeepSpeed.
import sys


class ImportDsJitFirst:
    def find_spec(self, name: str, *_: object) -> object:
        if name != "deepspeed" or "ds_jit" in sys.modules:
            return None
        from importlib.util import find_spec

        if find_spec("ds_jit") is None:
            return None
        __import__("ds_jit")
        return find_spec(name)  # From the start, since ds_jit has put its finder there.


sys.meta_path.insert(0, ImportDsJitFirst())  # type: ignore[arg-type]
