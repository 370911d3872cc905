# `ds-jit enable` copies this text into a .pth file, where it outlives the release that wrote it.
# So it asks only for `import ds_jit`, and only when something looks for a module that it patches.
import sys


class ImportDsJitFirst:
    failed = False

    def find_spec(self, name: str, *_: object) -> object:
        if name not in ("deepspeed", "triton", "torch.utils.cpp_extension"):
            return None
        if self.failed or "ds_jit" in sys.modules:
            return None
        from importlib.util import find_spec

        try:
            if find_spec("ds_jit") is None:
                return None
            __import__("ds_jit")
        except Exception as error:
            self.failed = True
            # `ds-jit disable` cannot run either, and the warnings module could raise.
            print(
                f"[ds_jit warning] the program runs without ds_jit, which cannot be imported "
                f"({error!r}); reinstall ds-jit, or delete ds_jit_enabled.pth from site-packages",
                file=sys.stderr,
            )
            return None
        return find_spec(name)  # From the start, since ds_jit has put its finder there.


# Python may run a .pth file more than once.
if not any(type(finder).__name__ == "ImportDsJitFirst" for finder in sys.meta_path):
    sys.meta_path.insert(0, ImportDsJitFirst())  # type: ignore[arg-type]
