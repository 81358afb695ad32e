"""Reading and writing users' tables, as people really save them."""
