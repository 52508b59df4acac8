"""Finding and naming the objects in a picture, on any back end."""
