"""Turns the commands' results into terminal output, JSON, JUnit XML and HTML.

Each `*_report` module builds a `formats.Content` from one kind of result, and `formats.publish` writes it.
"""
