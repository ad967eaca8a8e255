"""`siamrpn-kalman`."""
