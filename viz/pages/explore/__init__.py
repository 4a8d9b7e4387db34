"""Any built-in kernel, tile and shape, with its time and the cause of that time."""
