"""Tables, track files, box files and other tools' label formats."""
