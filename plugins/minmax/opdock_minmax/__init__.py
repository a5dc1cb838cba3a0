"""The minmax plugin."""
