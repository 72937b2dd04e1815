"""Results as files: JSON, map layers and the report, written all or not at all."""
