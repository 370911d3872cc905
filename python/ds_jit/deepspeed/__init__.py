"""The hook's patches of DeepSpeed. Private: nothing here is for users to call."""
