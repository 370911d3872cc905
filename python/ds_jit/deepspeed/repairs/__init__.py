"""The patches that mend faults of DeepSpeed and accelerate, which would occur without ds_jit too."""
