"""What a plugin declares: operators, window laws, kernels and hooks."""
