"""How a patch changes a package, so that the package works as before if the patch does not fit.

A patch can fail while it is applied, and then its changes are undone. It can also fail later, in a
function that it wrapped, and then that call is left to the original. If the patch guards against
wrong results, that call raises instead.
"""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from ds_jit._errors import Error
from ds_jit._hook import skipped
from ds_jit._hook.patches import Patch
from ds_jit._hook.skipped import MisfitError

# What to run in place of the original function. None leaves the call to it.
Substitute = Callable[[], Any] | None

_ABSENT = object()

applied: set[Patch] = set()

_patch: ContextVar[Patch] = ContextVar("patch")
_undo: ContextVar[contextlib.ExitStack] = ContextVar("undo")

# A patch's function may also be called directly, outside any attempt.
_UNLISTED = Patch("package", "(unlisted)")


@contextlib.contextmanager
def attempt(patch: Patch) -> Iterator[None]:
    """If the block fails, its changes are undone and the patch is recorded as skipped."""
    undo = contextlib.ExitStack()
    outer_patch, outer_undo = _patch.set(patch), _undo.set(undo)
    try:
        with undo:
            yield
            undo.pop_all()
    except Exception as error:
        skipped.record(patch, error)
    finally:
        _patch.reset(outer_patch)
        _undo.reset(outer_undo)


def current_patch() -> Patch:
    return _patch.get(_UNLISTED)


def replace(owner: object, name: str, value: object) -> None:
    """Sets an attribute, which is restored if the patch goes on to fail."""
    before = vars(owner).get(name, _ABSENT)
    setattr(owner, name, value)
    if undo := _undo.get(None):
        if before is _ABSENT:
            undo.callback(delattr, owner, name)
        else:
            undo.callback(setattr, owner, name, before)


def intercept(owner: object, name: str, choose: Callable[..., Substitute]) -> None:
    """Before each call, `choose` gets the arguments, and may return something to run instead.

    If `choose` fails, the original function runs, so `choose` must not start on that function's
    work. The substitute does the work, and its errors are the caller's.
    """
    original, patch = _function_to_wrap(owner, name, _named_parameters(choose)), current_patch()

    @functools.wraps(original)
    def intercepted(*args: Any, **kwargs: Any) -> Any:
        try:
            substitute = choose(*args, **kwargs)
        except Warning:  # The user has asked for warnings to be errors.
            raise
        except Exception as error:
            _skip_or_raise(patch, error)
            substitute = None
        return original(*args, **kwargs) if substitute is None else substitute()

    replace(owner, name, intercepted)


def amend(owner: object, name: str, revise: Callable[..., Any]) -> None:
    """After each call, `revise` gets the result and the arguments, and returns the final result.

    If `revise` fails, the original's result stands.
    """
    original, patch = _function_to_wrap(owner, name, _named_parameters(revise)), current_patch()

    @functools.wraps(original)
    def amended(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        try:
            return revise(result, *args, **kwargs)
        except Warning:
            raise
        except Exception as error:
            _skip_or_raise(patch, error)
            return result

    replace(owner, name, amended)


def arguments_of(
    signature: inspect.Signature, /, *args: Any, **kwargs: Any
) -> dict[str, Any] | None:
    """A method's arguments by name, without `self`. None if the method would refuse them."""
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError:
        return None
    bound.apply_defaults()
    return dict(list(bound.arguments.items())[1:])


def _skip_or_raise(patch: Patch, error: Exception) -> None:
    if patch.guards is None:
        skipped.record(patch, error)
    elif isinstance(error, Error | OSError):  # These are about the call, not about the package.
        raise error
    else:
        raise skipped.refusal(patch, skipped.describe(error)) from error


def _function_to_wrap(owner: object, name: str, leading: list[str]) -> Any:
    """Returns the original function, after checking that its parameters start with `leading`.

    Otherwise the wrapper could mistake one argument for another.
    """
    function = inspect.getattr_static(owner, name)
    # A static method or a property would be bound differently once it was wrapped.
    if not (inspect.isfunction(function) if isinstance(owner, type) else callable(function)):
        raise MisfitError(f"{name} is a {type(function).__name__}, not a plain function")
    if leading and (found := _named_parameters(function))[: len(leading)] != leading:
        raise MisfitError(f"{name} takes ({', '.join(found)}), not ({', '.join(leading)})")
    return function


def _named_parameters(function: Callable[..., Any]) -> list[str]:
    """The names of the parameters that can be passed both by position and by name."""
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
