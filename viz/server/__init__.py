"""The Streamlit site, which holds the pages."""
