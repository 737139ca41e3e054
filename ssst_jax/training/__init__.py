"""The stage protocol, the one loop, the device mesh and the hosts."""
