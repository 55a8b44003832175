"""The files of CT scanners. Most give a `Raw`: a geometry, and a function that opens the images."""
