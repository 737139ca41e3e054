"""The overview, and the scripts that join the editor to the server."""
