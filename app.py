"""The script that Streamlit runs each time it draws a page. `tilescope serve` starts Streamlit."""

import launcher  # noqa: F401  (makes this folder the package `tilescope`)
from tilescope.viz.server import site

site.show()
