"""Claims about speed that are not ratios to a peer. Each study returns a section of Markdown."""
