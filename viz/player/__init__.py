"""The player, which animates a kernel's trace in the browser.

A trace becomes a *scene*, the data of one animation. A *slide* is one screen, which may play a
scene. A *deck* is all that the browser gets for one page: its slides, scenes and controls.
"""
