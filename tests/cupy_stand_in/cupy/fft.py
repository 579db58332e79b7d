"""array-api-compat imports this module, but gpurecon uses nothing of it."""
