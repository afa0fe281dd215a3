"""Labels that only names give: class folders, and masks beside their photos."""
