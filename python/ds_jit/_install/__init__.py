"""Builds a project's wheel with its extensions as sources, and installs it.

`fetching` gets the project, `building` runs its own build while `recording` notes the extensions,
`wheels` packs those, `host_code` compiles them, and `installing` changes the environment.
"""
