"""Rules that several operators share. `opdock.plugin` exports them, and the core uses none."""
