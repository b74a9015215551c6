"""Reference data shared by all layers: countries, sectors, indices and exchange calendars."""
