"""`siamrpn`."""
