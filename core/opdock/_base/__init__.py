"""What every layer may use: errors, settings, and the cache on disk."""
