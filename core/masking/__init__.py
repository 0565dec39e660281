"""Finding text that is burnt into pictures, so that exports can black it out."""
