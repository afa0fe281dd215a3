"""Large images, read by windows. These modules need the extra `maps`."""
