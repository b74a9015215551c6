"""Correct and evaluate the translation of questions, through a query agent."""
