"""The search for the hardest instance: where it looks, how it climbs, and what it reports."""
