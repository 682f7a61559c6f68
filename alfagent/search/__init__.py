"""What makes offspring (emitters) and what chooses among them (selections)."""
