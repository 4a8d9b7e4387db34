"""The landing page: what swapping a thread's row and column costs."""
