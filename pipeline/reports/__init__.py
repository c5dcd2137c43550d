"""Rendering results as text, charts and self-contained HTML pages."""
