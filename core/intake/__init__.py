"""Getting frames, pathology and other tools' reads into a study."""
