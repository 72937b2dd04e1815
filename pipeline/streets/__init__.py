"""Streets in lidar: rasters, the street map, the network, its arms, and changes to it."""
