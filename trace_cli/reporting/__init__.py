"""Views of verdicts: tables, HTML, CSV and labels."""
