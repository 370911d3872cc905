"""Makes the headers of torch that extensions include, from one pinned wheel of torch.

Most are torch's own. `selection.py` says which, `edits.py` what changes in them, and `operators.py`
writes ATen's functions from its schemas. A header in extension/guest/include replaces torch's.
"""
