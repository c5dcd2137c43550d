"""Settings, the recipe schema, and the catalogues of named recipes and studies."""
