"""The networks and their losses: torch modules only."""
