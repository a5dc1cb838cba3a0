"""Where the build puts the plugins of `plugins/`. Only entry points lead here."""
