"""The parts of the command line that know DeepSpeed: installing it, and trying it out."""
