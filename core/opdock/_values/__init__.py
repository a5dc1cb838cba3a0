"""Value types: data types, tensors, windows and devices."""
