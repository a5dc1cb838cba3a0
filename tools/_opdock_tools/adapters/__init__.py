"""Other libraries' arrays. An adapter loads only when its arrays appear."""
