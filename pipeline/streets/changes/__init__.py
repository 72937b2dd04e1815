"""What differs between two surveys, or between a survey and a map, judged from the street map."""
