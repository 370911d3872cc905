"""The patches that mend faults which DeepSpeed and accelerate have without ds_jit too."""
