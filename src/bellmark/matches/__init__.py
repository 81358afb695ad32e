"""Games between players of any kind: matches, ratings, records and the Gomocup protocol."""
