"""Everything that knows DeepSpeed. Private: nothing here is for users to call."""
