"""The L1-PCA family, and the two robust methods that MCDA was first measured against."""
