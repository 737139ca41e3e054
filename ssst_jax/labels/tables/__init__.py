"""What it takes to read a table as people save it, from text or a workbook."""
