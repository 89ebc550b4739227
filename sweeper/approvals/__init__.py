"""What people do about a wait through the sweeper. A link, the page and the commands all come this way."""
