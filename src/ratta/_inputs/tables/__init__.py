"""Reading tables from CSV files and workbooks."""
