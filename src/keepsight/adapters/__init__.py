"""Our methods behind other libraries' tracker interfaces."""
