"""The pages. Each folder has one page's link, its view as plain data, and its Streamlit code."""
