"""One module per tool: options in, one library call."""
