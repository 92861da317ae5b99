"""Translations from the files of earlier releases to today's records."""
