"""Translate natural-language questions to Cypher, store translations and evaluate LLMs."""
