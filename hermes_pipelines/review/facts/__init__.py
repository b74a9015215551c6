"""Build citable facts: subject, measure, figure, unit and period in one clause."""
