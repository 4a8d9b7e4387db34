"""The site's pages, with a folder for each.

In a folder, link.py reads the page's settings from a URL, view.py makes what it shows as plain
data, page.py is its Streamlit code, and slide.py shows the page as a slide of a lesson.
"""
