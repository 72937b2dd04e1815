"""Results as files: JSON, map layers, the graph and the report, written all or not at all."""

# `result.json` comes last, so a reader that finds a new one finds the others new too.
CLOUD_FILES = ("report.html", "result.json")
SITE_FILES = ("spokes.gpkg", "spokes.geojson", "spokes.graphml", "arms.csv", *CLOUD_FILES)
CHANGES_FILE, MAP_FILE = "changes.json", "streets.map"
