"""Files: tables in, tables and grids out."""
