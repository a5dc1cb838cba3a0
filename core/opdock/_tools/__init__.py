"""The command line and what stands behind it. Loaded only when used."""
