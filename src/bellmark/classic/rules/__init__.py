"""The update rules. Each serves a table and linear weights, a compiled world and any other, unless it says so."""
