"""The circuits of quantum kNN. They are built from rows and register sizes, never a distance."""
