"""What every layer may use: errors, settings, limits, locks and a bounded cache."""
