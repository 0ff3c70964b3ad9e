"""Reading users' tables, and finding the samples or the queries in them."""
