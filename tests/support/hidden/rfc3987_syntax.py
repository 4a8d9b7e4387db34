"""Hides the real module of this name from the tests and from the processes that they start.

JupyterLab, which only the tests need, installs it. jsonschema then imports it, to check a format
(IRIs) that no schema here uses. That import builds parsers for several seconds in every process.
"""

raise ImportError("The tests hide rfc3987_syntax, which is slow to import.")
