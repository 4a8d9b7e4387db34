"""The Explore page: any built-in kernel, tile and shape, with its time and the cause of it."""
