"""Step execution on dagster-celery workers, with resubmission when a worker is lost."""
