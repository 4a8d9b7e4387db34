"""What each page shows, as plain data. The pages and the lessons both draw from here."""
