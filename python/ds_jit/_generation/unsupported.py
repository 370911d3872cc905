"""The signals that a call must be left to the model's own code."""


class UnsupportedError(ValueError):
    """Its message gives the reason. Nothing that the caller holds has changed."""


class UnsupportedModelError(UnsupportedError):
    """No call can use the kernels until the model changes."""
