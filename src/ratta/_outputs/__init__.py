"""Writers of tables, folders, side-cars and reports."""
