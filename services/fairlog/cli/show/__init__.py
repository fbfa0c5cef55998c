"""Views as tables and as detailed descriptions. Each function returns text that is safe to print."""
