"""Downloads from the SEC and Yahoo Finance, and their schedule.

Downloaded files go through the same loader as user files, so this package has no file readers.
"""
