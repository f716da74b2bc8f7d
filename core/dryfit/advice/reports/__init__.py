"""A run's findings and fixes as one report, and the formats that other programs read it in."""
