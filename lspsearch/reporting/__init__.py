"""Results as sentences, tables and reports. Imports no torch."""
