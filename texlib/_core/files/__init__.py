"""Files and folders in; tables out."""
