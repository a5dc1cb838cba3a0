"""Other libraries' arrays and conventions. Loaded only when used."""
