"""Parts that pages share: the viewer, the uploader, the theme."""
