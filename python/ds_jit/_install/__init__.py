"""Builds a project's wheel with its extensions as sources, and installs it.

`fetching` gets the project, `building` runs its own build while `recording` notes the extensions,
`gathering` and `loaders` put those in the wheel, and `installing` changes the environment.
"""
