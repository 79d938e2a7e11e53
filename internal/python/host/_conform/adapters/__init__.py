"""One file for each shipped engine. The first line of its docstring is its summary."""
