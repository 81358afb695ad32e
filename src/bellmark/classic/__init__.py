"""Tables and linear weights, learned by compiled rules."""
