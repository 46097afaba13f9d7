"""The engine that steps highway-env's own roads and vehicles, and the renderer."""
