"""What users bring: finding files, one reader a format, CRSs and site lists."""
