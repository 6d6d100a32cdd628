"""The features of frozen encoders on disk, shared by trials and by later searches."""
