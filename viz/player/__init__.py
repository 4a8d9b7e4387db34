"""The player, which animates a kernel's trace in the browser.

A trace becomes a *scene*, the data of one animation. A *deck* holds a page's slides and scenes.
"""
