"""Job supervision, state, monitoring and notifications. Independent of analytics and Dagster."""
