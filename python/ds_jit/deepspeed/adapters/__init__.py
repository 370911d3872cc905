"""The patches that fit DeepSpeed to a machine with no launcher or toolchain, and to ds_jit."""
