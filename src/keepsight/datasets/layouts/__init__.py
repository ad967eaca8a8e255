"""One module for each public data set's layout. See docs/datasets.md.

A module has one or both of these functions:

- `find(folder)` gives the folder's sequences if it has this layout, and otherwise none.
- `adapt(sequence)` adds this set's rules to a sequence that `plain` found, if it is of this set.
"""

LAYOUTS = ("got10k", "lasot", "mot", "otb", "trackingnet", "uav123", "vot")
