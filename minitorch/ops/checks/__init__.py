"""The table's `check` functions, for what a rule cannot see: values. They run at each call."""
