"""The scatter plugin."""
