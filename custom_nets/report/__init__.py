"""Rendering only: results in, and pages, figures and tables out."""
