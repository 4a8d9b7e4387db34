"""From the typed tree back to text, one file a language."""
