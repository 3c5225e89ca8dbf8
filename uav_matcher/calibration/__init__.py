"""Work on image pairs at a desk: matching two images, and scoring descriptors."""
